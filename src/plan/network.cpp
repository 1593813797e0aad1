#include <fmt/format.h>

#include "core/hardware.h"
#include "core/text.h"
#include "plan/inputs.h"

namespace shakedown::plan {

PlanFlags network_flags() {
  return {
      {"--hosts", Unit::count, plan_host_counts, "How many hosts"},
      {"--gpus-per-host", Unit::count, {1, 128}, "Accelerators in each", "8"},
      {"--network", Unit::bits_per_s, plan_rates, "A host's NICs together, such as 3200Gbit"},
      {"--fast-link", Unit::bytes_per_s, plan_rates, "An accelerator's NVLink, one way", "450GB/s"},
      {"--efficiency", Unit::share, plan_shares, "The share of a link's rate that is reached",
       "70%"},
      {"--latency", Unit::seconds, {0, 10}, "Of one step of a ring in a zone", "0us"},
      zones_flag,
      {"--rtt", Unit::seconds, {0, 10}, "The round trip between zones"},
      {"--delay", Unit::seconds, {0, 5}, "One way between zones, in place of --rtt"},
      {"--rate", Unit::bits_per_s, plan_rates, "What one host gets between zones"},
      {"--total-rate", Unit::bits_per_s, plan_rates,
       "What all hosts together get between zones, each way (default: no limit)"}};
}

void read_instance_type(PlanInputs& inputs) {
  const std::optional<std::string> name = inputs.text("--instance-type");
  if (!name) return;
  const std::optional<InstanceType> type = find_instance_type(*name);
  if (!type) {
    std::vector<std::string> names;
    for (const InstanceType& each : instance_types()) names.push_back(each.name);
    throw bad_input({"--instance-type"}, in_quotes(*name) + " is not in the catalogue",
                    "give its figures by their flags, or use one of: " + join(names, ", "));
  }
  const auto list = [&](const std::string& flag, std::optional<double> figure, double factor = 1) {
    if (figure) inputs.known[flag] = assumed(*figure * factor, type->name);
  };
  const Accelerator gpu = find_accelerator(type->accelerator).value_or(Accelerator{});
  list("--gpus-per-host", type->accelerators);
  const InstanceType rated = find_instance_type(type->forerunner).value_or(*type);
  if (rated.published) list("--network", rated.published->rate.bits_per_s);
  list("--fast-domain", type->fast_domain);
  list("--fast-link", gpu.link_gb_per_s, 1e9);
  list("--tflops", gpu.dense_bf16_tflops);
  list("--gpu-memory", gpu.memory_gb, 1e9);
  const bool is_swept = inputs.run && models::fit_of_one_zone(*inputs.run);
  if (type->published || is_swept || inputs.has("--network")) return;
  inputs.sheet.warnings.push_back(
      "the network rate of " + type->name +
      " is not published, so the catalogue has its forerunner's; give --network");
}

double read_fast_link(PlanInputs& inputs) {
  return inputs.need("--fast-link") * inputs.need("--efficiency");
}

models::Fabric read_fabric(PlanInputs& inputs, const std::optional<models::SweepFit>& fit) {
  const std::string fitted = fit ? fmt::format("fitted to the sweep on {} hosts", fit->hosts) : "";
  std::optional<Found> latency;
  if (fit) latency = {fit->fabric.latency_s, fitted};
  models::Fabric fabric{.latency_s = inputs.need("--latency", latency)};
  if (fit && !inputs.has("--network")) {
    fabric.bytes_per_s = fit->fabric.bytes_per_s;
    inputs.note("reached_bits_per_s", "rate that a host reaches", Unit::bits_per_s,
                {fabric.bytes_per_s * 8, fitted});
    if (fit->latency_bound) {
      inputs.sheet.warnings.emplace_back("the sweep's sizes are too small to show the bandwidth");
    }
    if (fit->hosts == 2) {
      inputs.sheet.warnings.emplace_back(
          "on two hosts NCCL's trees beat the wire, so the fit flatters more hosts; sweep on three "
          "or more, or with NCCL_ALGO=Ring");
    }
    return fabric;
  }
  const double rate =
      inputs.need("--network", {}, "--instance-type, or a run directory with a sweep");
  fabric.bytes_per_s = rate / 8 * inputs.need("--efficiency");
  return fabric;
}

bool has_link_flags(const PlanInputs& inputs) {
  return inputs.has("--rtt") || inputs.has("--delay") || inputs.has("--rate") ||
         inputs.has("--total-rate");
}

models::ZoneLink read_zone_link(PlanInputs& inputs) {
  inputs.at_most_one_of({"--rtt", "--delay"});
  std::optional<Found> rtt;
  std::optional<Found> rate;
  if (const auto link = inputs.run ? models::measured_zone_link(*inputs.run) : std::nullopt) {
    rtt = {link->rtt_s, "the pilot's slowest zone pair"};
    rate = {link->bytes_per_s * 8, rtt->source};
  }
  const std::optional<double> delay_s = inputs.find("--delay");
  models::ZoneLink link{delay_s ? 2 * *delay_s : inputs.need("--rtt", rtt, "--delay"),
                        inputs.need("--rate", rate) / 8};
  if (const auto total = inputs.find("--total-rate")) link.total_bytes_per_s = *total / 8;
  return link;
}

int read_zones(PlanInputs& inputs, int hosts) {
  std::optional<Found> found;
  if (inputs.run) {
    found = given(models::zones_in(rank_map_of(inputs.run->plan.candidate.hosts)),
                  "the pilot's candidate");
  }
  if (has_link_flags(inputs) && (!found || found->value < 2)) {
    found = assumed(2, "set with --zones");
  }
  const int zones = inputs.count("--zones", found);
  if (zones > hosts) {
    throw bad_input({"--zones"}, fmt::format("{} zones are more than the hosts", zones),
                    fmt::format("give at most {}", hosts));
  }
  return zones;
}

}  // namespace shakedown::plan
