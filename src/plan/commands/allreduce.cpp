#include <fmt/format.h>

#include <algorithm>

#include "plan/commands.h"
#include "plan/inputs.h"

namespace shakedown::plan {
namespace {

struct RingOfHosts {
  models::Transfer transfer;
  models::Fabric network;
  // The factors that give the range.
  Range error;
  int zones = 1;
  // Empty in one zone, and where `network` was fitted across zones.
  std::optional<models::ZoneLink> link;

  double crossing_s() const {
    return link ? transfer.crossing(network, *link, zones).total_s() : 0;
  }
  double time_s() const { return transfer.time_s(network) + crossing_s(); }
  Range range_of(double time_s) const { return {time_s * error.low, time_s * error.high}; }
};

// A candidate that spans zones answers for its own size and link. Anything else starts from one
// zone's sweep, since only some of a ring's steps cross.
const CollectiveSweep& sweep_to_fit(const PlanInputs& inputs) {
  const bool as_piloted = !has_link_flags(inputs) && !inputs.has("--zones") &&
                          !inputs.has("--hosts") && !inputs.has("--network");
  for (const std::string& name : {as_piloted ? candidate_name : baseline_name, candidate_name}) {
    const CollectiveSweep* sweep = models::sweep_of(*inputs.run, name);
    if (sweep != nullptr && models::fit_sweep(*sweep)) return *sweep;
  }
  throw bad_input({"RUN_DIR"}, "it has no sweep on two or more hosts whose times rise with size",
                  "sweep larger sizes, or leave it out and give --network and --hosts");
}

RingOfHosts swept_ring(PlanInputs& inputs, double size_bytes) {
  const CollectiveSweep& sweep = sweep_to_fit(inputs);
  const models::SweepFit fit = models::fit_sweep(sweep).value();
  const int hosts =
      inputs.count("--hosts", given(fit.hosts, "the " + sweep.placement + "'s sweep"));
  RingOfHosts ring{{"all_reduce", size_bytes, hosts}, read_fabric(inputs, fit), fit.error};
  std::vector<std::string>& notes = inputs.sheet.notes;
  if (hosts != fit.hosts || size_bytes > fit.largest_bytes || has_link_flags(inputs)) {
    ring.error = {std::min(fit.error.low, 0.75), std::max(fit.error.high, 1.5)};
    notes.emplace_back("This lies beyond what the sweep measured.");
  }
  notes.emplace_back("The range covers how far the sweep's own sizes lie from the fit.");
  if (models::zones_in(sweep.ranks) > 1) {
    notes.emplace_back("The sweep spanned zones, so its terms include that link.");
  } else {
    ring.zones = read_zones(inputs, hosts);
    const auto ranks = static_cast<int>(sweep.ranks.size()) / fit.hosts * hosts;
    ring.transfer.handshakes =
        sweep.backend == Backend::mpi && models::mpi_handshakes(size_bytes, ranks);
  }
  notes.emplace_back("The fitted terms include the time inside each host.");
  return ring;
}

RingOfHosts listed_ring(PlanInputs& inputs, double size_bytes) {
  const int hosts = inputs.count("--hosts");
  inputs.sheet.notes.emplace_back(
      "The range is a rule of thumb. A run directory puts a measured sweep in its place.");
  return {{"all_reduce", size_bytes, hosts},
          read_fabric(inputs, std::nullopt),
          {std::max(0.75, inputs.need("--efficiency")), 1.5},
          read_zones(inputs, hosts)};
}

void add_rings_of_gpus(PlanInputs& inputs, const RingOfHosts& ring) {
  const int gpus = inputs.count("--gpus-per-host");
  const models::Fabric fast{0, read_fast_link(inputs)};
  const double inside_s =
      models::Transfer{"all_reduce", ring.transfer.size_bytes, gpus}.time_s(fast);
  RingOfHosts flat = ring;
  flat.transfer.members *= gpus;
  if (ring.transfer.members == 1) flat.network = fast;
  if (gpus > 1) flat.network.bytes_per_s = std::min(flat.network.bytes_per_s, fast.bytes_per_s);
  const double both_s = ring.time_s() + inside_s;
  Worksheet& sheet = inputs.sheet;
  sheet.add("intra_host_s", "inside a host", Unit::seconds, inside_s);
  sheet.add("hierarchical_s", "in all, hierarchical", Unit::seconds, both_s, ring.range_of(both_s));
  sheet.add("ring_s", "in all, flat ring", Unit::seconds, flat.time_s(),
            ring.range_of(flat.time_s()));
  sheet.notes.emplace_back(
      "Both use all of a host's NICs. NCCL overlaps the two levels and has trees for small sizes, "
      "so it can beat either.");
}

std::string fill_all_reduce_plan(PlanInputs& inputs) {
  const double size_bytes = inputs.need("--bytes");
  if (!inputs.run) read_instance_type(inputs);
  RingOfHosts ring = inputs.run ? swept_ring(inputs, size_bytes) : listed_ring(inputs, size_bytes);
  if (ring.zones > 1) ring.link = read_zone_link(inputs);
  Worksheet& sheet = inputs.sheet;
  sheet.formulas = {
      "a ring of n: 2(n-1) * latency + 2(n-1)/n * bytes / (slowest link's rate * efficiency)",
      "hierarchical = a ring inside each host + a ring of hosts; flat = one ring of all GPUs"};
  sheet.add("inter_host_s", "between hosts", Unit::seconds, ring.time_s(),
            ring.range_of(ring.time_s()));
  sheet.add("latency_term_s", "  of it, latency", Unit::seconds,
            ring.transfer.steps() * ring.network.latency_s);
  sheet.add("bandwidth_term_s", "  of it, bandwidth", Unit::seconds,
            ring.transfer.bytes_per_member() / ring.network.bytes_per_s);
  if (ring.link) {
    sheet.formulas.emplace_back(
        "zones add half a round trip for each crossing, and the time lost to a slower link");
    sheet.add("cross_zone_s", "  of it, spanning zones", Unit::seconds, ring.crossing_s());
  }
  if (!inputs.run) add_rings_of_gpus(inputs, ring);
  return fmt::format("An all-reduce of {} takes about {} between the hosts.",
                     quantity_text(size_bytes, Unit::bytes),
                     quantity_text(ring.time_s(), Unit::seconds));
}

}  // namespace

Command plan_allreduce_command() {
  const PlanFlags own = {{"--bytes", Unit::bytes, plan_sizes, "The array's size, such as 16GB"}};
  return planner_command({.name = "plan allreduce",
                          .summary = "Predict the time of one all-reduce",
                          .example = "plan allreduce --bytes 16GB --hosts 256 --network 3200Gbit",
                          .options = {instance_type_option}},
                         own + network_flags(), fill_all_reduce_plan,
                         [] { return promising({"inter_host_s"}); });
}

}  // namespace shakedown::plan
