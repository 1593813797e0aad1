#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "core/text.h"
#include "verdict/cause/case.h"

namespace shakedown::verdict::cause {
namespace {

// Hosts without a zone are one zone, by whatever name the probes gave it.
bool joins_side(const std::vector<std::string>& zones, const std::string& from,
                const std::string& to) {
  if (zones.empty()) return from == to;
  return (from == to) == (zones.size() == 1) && std::ranges::count(zones, from) > 0 &&
         std::ranges::count(zones, to) > 0;
}

std::optional<double> best_pair_bytes_per_s(const Evidence& evidence, const NetResult& net,
                                            const Link& zones) {
  std::map<std::string, std::string> zone_of;
  for (const Placement& side :
       {evidence.plan.candidate, evidence.plan.baseline.value_or(Placement{})}) {
    for (const Host& host : side.hosts) zone_of[host.name] = host.zone.value_or(zones.from);
  }
  const std::vector<std::string> slow = net.slow_hosts.value_or(std::vector<std::string>{});
  std::optional<double> best;
  bool met_slow_host = false;
  for (const Link& pair : net.pairs) {
    if (!pair.throughput_bits_per_s) continue;
    if (zone_of[pair.from] != zones.from || zone_of[pair.to] != zones.to) continue;
    if (std::ranges::count(slow, pair.from) + std::ranges::count(slow, pair.to) > 0) {
      met_slow_host = true;
      continue;
    }
    best = std::max(best.value_or(0), *pair.throughput_bits_per_s);
  }
  if (!best && !met_slow_host) best = zones.throughput_bits_per_s;
  return best > 0 ? std::optional(best.value_or(0) / 8) : std::nullopt;
}

void add_rates(const Evidence& evidence, const NetResult& net, const Link& link, Path& path) {
  const std::optional<double> rate = best_pair_bytes_per_s(evidence, net, link);
  if (!rate || *rate >= path.bytes_per_s.value_or(*rate + 1)) return;
  path.bytes_per_s = rate;
  path.total_bytes_per_s.reset();
  if (link.spread && link.spread->shared_senders > 1) {
    path.total_bytes_per_s = std::max(*rate, link.spread->shared_total_bits_per_s.value_or(0) / 8);
  }
}

void add_paced_loss(const Link& link, Path& path) {
  if (!link.paced || !link.paced->retransmissions) return;
  const Retransmissions& counts = *link.paced->retransmissions;
  path.paced.lost +=
      static_cast<double>(counts.retransmitted - std::min(counts.retransmitted, counts.spurious));
  path.paced.sent += static_cast<double>(counts.segments);
}

void add_background_probes(const Evidence& evidence, const Placement& side, Path& path) {
  const std::vector<std::string> zones = zones_of(side.hosts);
  std::vector<double> excesses_s;
  std::vector<double> shortest_s;
  for (const MonitorLog& log : evidence.monitors) {
    if (log.placement != side.name || log.stage != "job") continue;
    for (const BackgroundRoundTrips& probe : log.round_trips) {
      if (!probe.rtt_us || !probe.mean_excess_us || !probe.lost) continue;
      if (!joins_side(zones, probe.from_zone.value_or(""), probe.to_zone.value_or(""))) continue;
      shortest_s.push_back(probe.rtt_us->min / 1e6);
      excesses_s.push_back(*probe.mean_excess_us / 1e6);
      path.in_job.lost += static_cast<double>(*probe.lost);
      path.in_job.sent += static_cast<double>(*probe.lost + probe.rtt_us->samples);
    }
  }
  if (const auto excess_s = distribution_of(excesses_s)) path.excess_in_job_s = excess_s->median;
  // Its many samples come nearer to the floor than a short idle probe's. One run's may undercut it.
  if (const auto least_s = distribution_of(shortest_s)) {
    path.least_rtt_s = std::min(path.least_rtt_s, least_s->median);
  }
}

// `link` lies inside one of the side's zones.
void add_own_zone(const Evidence& evidence, const NetResult& net, const Link& link, Path& path) {
  const double tail_s = link.rtt_us.value_or(Distribution{}).p95.value_or(0) / 1e6;
  path.host_noise_s = std::max(path.host_noise_s, tail_s);
  if (const std::optional<double> rate = best_pair_bytes_per_s(evidence, net, link)) {
    path.slowest_zone_bytes_per_s = std::min(*rate, path.slowest_zone_bytes_per_s.value_or(*rate));
  }
}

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
bool order_is_wasteful(const Side& side) {
  const auto hosts = static_cast<double>(side.placement.hosts.size());
  return !side.traffic || side.traffic->crossing_share > 1.15 * side.path.zones / hosts;
}

models::Crossing cost_of_calls(const Case& given, const models::ZoneLink& link, int zones,
                               int zone_changes) {
  models::Crossing total;
  for (const StepCall& call : given.calls) {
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

std::optional<Path> path_of(const Evidence& evidence, const Placement& side) {
  if (!evidence.net) return std::nullopt;
  const std::vector<std::string> zones = zones_of(side.hosts);
  Path path{.place = zones.empty()       ? "between the hosts"
                     : zones.size() == 1 ? "in zone " + zones.front()
                                         : "between zones " + join(zones, " and "),
            .zones = std::max(1, static_cast<int>(zones.size()))};
  std::map<std::set<std::string>, Distribution> round_trips;
  for (const Link& link : evidence.net->zone_pairs) {
    if (link.from == link.to && std::ranges::count(zones, link.from) > 0)
      add_own_zone(evidence, *evidence.net, link, path);
    if (!joins_side(zones, link.from, link.to)) continue;
    add_rates(evidence, *evidence.net, link, path);
    add_paced_loss(link, path);
    if (!link.rtt_us) continue;
    // A round trip takes both directions, whichever end times it.
    Distribution& both = round_trips.try_emplace({link.from, link.to}, *link.rtt_us).first->second;
    both.min = std::min(both.min, link.rtt_us->min);
    both.median = (both.median + link.rtt_us->median) / 2;
  }
  if (round_trips.empty()) return std::nullopt;
  for (const auto& [pair, rtt_us] : round_trips) {
    if (rtt_us.median / 1e6 < path.median_rtt_s) continue;
    path.least_rtt_s = rtt_us.min / 1e6;
    path.median_rtt_s = rtt_us.median / 1e6;
  }
  // With more zones, the nearest pair's least would pass for the farthest's.
  if (path.zones <= 2) add_background_probes(evidence, side, path);
  return path;
}

}  // namespace

void add_link(const Case& given, Side& side) {
  const std::optional<Path> found = path_of(given.evidence, side.placement);
  if (!found) return;
  side.is_probed = true;
  const Path& path = side.path = *found;
  LinkCost& cost = side.cost;
  cost.zone_changes = zone_changes_of(given.evidence, side.placement);
  cost.excess_s = path.median_rtt_s - path.least_rtt_s;
  if (side.traffic && side.steps && path.bytes_per_s) {
    const double bytes = side.traffic->crossing_bytes + side.traffic->storage_bytes;
    cost.load = bytes / side.steps->mean_s / *path.bytes_per_s;
  }
  const double in_job_s = std::max(cost.excess_s, path.excess_in_job_s.value_or(0));
  if (cost.load < light_load && !given.storage_runs && in_job_s > path.host_noise_s) {
    cost.excess_s = in_job_s;
  }
  models::ZoneLink link{path.least_rtt_s + later_of_two * cost.excess_s,
                        path.bytes_per_s.value_or(endless_rate)};
  if (path.zones > 1) link.total_bytes_per_s = path.total_bytes_per_s;
  const models::Crossing grouped = cost_of_calls(given, link, path.zones, path.zones);
  const double round_trips = link.rtt_s > 0 ? grouped.delay_s / link.rtt_s : 0;
  cost.latency_s = round_trips * path.least_rtt_s;
  cost.queueing_s = round_trips * (in_job_s - cost.excess_s);
  cost.jitter_s = grouped.delay_s - cost.latency_s;
  cost.wire_s = grouped.wire_s;
  if (path.zones > 1 && cost.zone_changes > path.zones && order_is_wasteful(side)) {
    cost.order_s =
        cost_of_calls(given, link, path.zones, cost.zone_changes).total_s() - grouped.total_s();
  }
}

}  // namespace shakedown::verdict::cause
