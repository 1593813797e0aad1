#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "accept/order.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "os/clock.h"
#include "os/progress.h"
#include "stages/burn/stage.h"
#include "stages/fabric/stage.h"

namespace shakedown::acceptance {
namespace {

using stage::Examination;

// The latest rates, by host and device.
using ComputeRates = std::map<std::pair<std::string, std::string>, std::vector<double>>;

// For a device that slows down only once it is hot, or once the fabric is busy too.
void watch_compute(const Examination& lap, ComputeRates& latest,
                   std::vector<stage::Finding>& findings) {
  constexpr std::size_t laps_kept = 6;
  const std::string unit = "TFLOPS";
  for (const stage::Figure& figure : lap.figures) {
    if (figure.check != "compute" || !figure.value) continue;
    std::vector<double>& rates = latest[{figure.host, figure.device}];
    if (rates.size() == laps_kept) rates.erase(rates.begin());
    rates.push_back(*figure.value);
  }
  std::vector<std::vector<double>> samples(latest.size());
  std::ranges::transform(latest, samples.begin(), &ComputeRates::value_type::second);
  // The fabric's share of each GPU varies, which calls for more tolerance than the burn's.
  const std::vector<stage::Judged> all = stage::judge_speeds(samples, {.tolerance = 0.1});
  auto next = all.begin();
  for (const auto& [device, rates] : latest) {
    const stage::Judged& judged = *next++;
    if (judged.standing != stage::Standing::slow) continue;
    const bool is_gpu = device.second.starts_with("GPU");
    std::vector<std::string> figures(rates.size());
    std::ranges::transform(rates, figures.begin(), format_number);
    findings.push_back(
        {.check = "compute",
         .part = is_gpu ? stage::Part::gpu : stage::Part::cpu,
         .host = device.first,
         .device = device.second,
         .yardstick = stage::Yardstick::peers,
         .text = fmt::format("computes at {0} {1} under a long load, where its peers reach {2} {1}",
                             format_number(judged.level), unit, format_number(judged.against)),
         .measured = judged.level,
         .against = judged.against,
         .unit = unit,
         .at_s = os::wall_clock_s(),
         .confirmed = true,
         .evidence = {"its last laps, in " + unit + ": " + join(figures, ", ")},
         .reproduce = is_gpu ? "dcgmi diag -r 3" : ""});
  }
}

std::set<std::string> hosts_with_figures(const Examination& lap) {
  std::set<std::string> hosts;
  for (const stage::Figure& figure : lap.figures) hosts.insert(figure.host);
  return hosts;
}

SoakLap lap_of(const Hosts& hosts, const Examination& compute, const Examination& network) {
  SoakLap lap{.findings = compute.findings, .unchecked = compute.unchecked};
  lap.findings.insert(lap.findings.end(), network.findings.begin(), network.findings.end());
  lap.unchecked.insert(lap.unchecked.end(), network.unchecked.begin(), network.unchecked.end());
  const std::set<std::string> computed = hosts_with_figures(compute);
  const std::set<std::string> sent = hosts_with_figures(network);
  for (const Host& host : hosts) {
    if (computed.contains(host.name) && (sent.contains(host.name) || hosts.size() == 1)) {
      ++lap.loaded;
    } else {
      lap.idle.push_back(host.name);
    }
  }
  return lap;
}

// A host has been soaked if it bore both loads in most laps.
Examination end_of_soak(const Hosts& hosts, const std::vector<SoakLap>& laps) {
  std::map<std::string, std::size_t> missed;
  for (const SoakLap& lap : laps) {
    for (const std::string& host : lap.idle) ++missed[host];
  }
  Examination end{.stage = soak_stage_name};
  for (const Host& host : hosts) {
    if (4 * missed[host.name] <= laps.size()) {
      end.figures.push_back({.check = soak_stage_name, .host = host.name});
    } else {
      end.unchecked.push_back(
          {soak_stage_name, {host.name}, "it missed over a quarter of the laps", true});
    }
  }
  return end;
}

std::optional<Gate> run_soak(const Order& order, const stage::Context& context, fleet::Fleet& fleet,
                             RunDirectory& directory) {
  const Seconds total = order.agreement.soak.value_or(Seconds{0});
  const Seconds lap_length = std::clamp(total / 6, Seconds{2}, Seconds{60});
  const Hosts hosts = context.placements.hosts();
  std::vector<SoakLap> laps = records_of<SoakLap>(directory.evidence());
  // Hosts that share their cores take them from each other.
  const bool speeds_tell = !fleet::share_a_machine(fleet, hosts);
  ComputeRates rates;
  std::set<std::string> told;
  Seconds done{0};
  for (const SoakLap& lap : laps) done += lap.length;
  for (; done < total * 0.999; done += lap_length) {
    os::progress::show(fmt::format("soak: {:.0f}% of {}", 10 * std::floor(10 * done / total),
                                   format_duration(total)),
                       done / total, format_duration(total - done) + " left");
    // First, or it would take the fabric's ranks for someone else's work on the GPUs.
    const stage::Lap burning = burn::start_lap(context, fleet, lap_length);
    const Examination network = fabric::start_lap(context, fleet, lap_length)();
    const Examination compute = burning();
    SoakLap lap = lap_of(hosts, compute, network);
    lap.length = lap_length;
    if (speeds_tell) watch_compute(compute, rates, lap.findings);
    for (const stage::Finding& finding : lap.findings) {
      if (told.insert(culprit_of(finding) + finding.check).second) {
        os::progress::note("soak: " + culprit_of(finding) + ": " + finding.text);
      }
    }
    if (lap.loaded == 0 && lap.findings.empty()) {
      return Gate{soak_stage_name,
                  lap.unchecked.empty() ? "no host could be loaded" : lap.unchecked.front().why,
                  "repair that; then go on with --resume"};
    }
    directory.add(laps.emplace_back(lap));
    if (auto gate = stage::gate_for_lost_hosts(soak_stage_name, context, fleet)) return gate;
  }
  Examination end = end_of_soak(hosts, laps);
  end.findings = faults_of_hosts(order, fleet, hosts);
  for (stage::Finding& finding : end.findings) finding.text += " (after the soak)";
  directory.add(end);
  return std::nullopt;
}

}  // namespace

stage::Stage soak_stage(const Order& order) {
  const auto is_finished = [](const auto&, const Evidence& evidence) {
    return has_examination(evidence, soak_stage_name);
  };
  const auto preview = [&order](const auto&) -> stage::Preview {
    return {"compute and fabric loaded together, inside each zone", order.agreement.soak};
  };
  return {.name = soak_stage_name,
          .is_finished = is_finished,
          .run = std::bind_front(run_soak, std::cref(order)),
          .preview = preview};
}

}  // namespace shakedown::acceptance
