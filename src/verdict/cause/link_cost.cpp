#include "verdict/cause/link_cost.h"

#include <algorithm>
#include <limits>

namespace shakedown::verdict::cause {
namespace {

constexpr double endless_rate = std::numeric_limits<double>::infinity();
// An exchange waits for the later of its two directions: of an even spread, 2/3 rather than 1/2.
constexpr double later_of_two = 4.0 / 3;
// Above this load the background probe queues behind the job's own traffic.
constexpr double light_load = 0.05;

// As the ranks ran, where that is known.
int zone_changes_of(const Evidence& evidence, const Placement& side) {
  RankMap ranks = rank_map_of(side.hosts);
  for (const JobRun& run : evidence.runs) {
    if (run.placement == side.name && !run.ranks.empty()) ranks = run.ranks;
  }
  int changes = 0;
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    changes += ranks[at].zone != ranks[(at + 1) % ranks.size()].zone ? 1 : 0;
  }
  return changes;
}

// An order that interleaves on purpose, to keep a pipeline's heavier traffic at home, sends a
// smaller share across than one grouped ring would.
bool order_is_wasteful(const Evidence& evidence, const Placement& side, int zones) {
  const std::optional<StepTraffic> traffic = step_traffic(evidence, side.name);
  return !traffic ||
         traffic->crossing_share > 1.15 * zones / static_cast<double>(side.hosts.size());
}

models::Crossing cost_of_calls(const StepCalls& step, const models::ZoneLink& link, int zones,
                               int zone_changes) {
  models::Crossing total;
  for (const StepCall& call : step.calls) {
    models::Transfer transfer = call.transfer;
    // Every rank of an all-to-all sends to every other, in whatever order they stand.
    const int changes = transfer.collective == "all_to_all" ? zones : zone_changes;
    transfer.groups = std::max(1, changes / zones);
    // In one zone every edge of the ring is such a link.
    const models::Crossing one =
        transfer.crossing({0, endless_rate}, link, zones > 1 ? changes : transfer.members);
    total.delay_s += call.count * one.delay_s;
    total.wire_s += call.count * one.wire_s;
  }
  return total;
}

}  // namespace

LinkCost link_cost(const Case& given, const Placement& side, const Path& path) {
  LinkCost cost{.zone_changes = zone_changes_of(given.evidence, side),
                .excess_s = path.median_rtt_s - path.least_rtt_s};
  const std::optional<StepTraffic> traffic = step_traffic(given.evidence, side.name);
  const std::optional<StepShape>& shape =
      side.name == baseline_name ? given.baseline : given.candidate;
  if (traffic && shape && path.bytes_per_s) {
    cost.load =
        (traffic->crossing_bytes + traffic->storage_bytes) / shape->mean_s / *path.bytes_per_s;
  }
  const double in_job_s = std::max(cost.excess_s, path.excess_in_job_s.value_or(0));
  if (cost.load < light_load && !given.storage_runs && in_job_s > path.host_noise_s) {
    cost.excess_s = in_job_s;
  }
  models::ZoneLink link{path.least_rtt_s + later_of_two * cost.excess_s,
                        path.bytes_per_s.value_or(endless_rate)};
  if (path.zones > 1) link.total_bytes_per_s = path.total_bytes_per_s;
  const models::Crossing grouped = cost_of_calls(given.step, link, path.zones, path.zones);
  const double round_trips = link.rtt_s > 0 ? grouped.delay_s / link.rtt_s : 0;
  cost.latency_s = round_trips * path.least_rtt_s;
  cost.queueing_s = round_trips * (in_job_s - cost.excess_s);
  cost.jitter_s = grouped.delay_s - cost.latency_s;
  cost.wire_s = grouped.wire_s;
  if (path.zones > 1 && cost.zone_changes > path.zones &&
      order_is_wasteful(given.evidence, side, path.zones)) {
    cost.order_s = cost_of_calls(given.step, link, path.zones, cost.zone_changes).total_s() -
                   grouped.total_s();
  }
  return cost;
}

}  // namespace shakedown::verdict::cause
