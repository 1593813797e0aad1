#include "models/faults.h"

#include <algorithm>
#include <boost/math/distributions/chi_squared.hpp>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "core/distribution.h"

namespace shakedown::models {
namespace {

// The chance that `drawn` hosts of the fleet hold none of the `struck` ones.
double chance_of_no_hit(int fleet, int drawn, std::size_t struck) {
  double chance = 1;
  for (int index = 0; std::cmp_less(index, struck); ++index) {
    chance *= std::max(0.0, 1.0 * (fleet - drawn - index) / (fleet - index));
  }
  return chance;
}

struct HostChange {
  double time_s = 0;
  // Hosts are numbered as they first fail.
  std::size_t host = 0;
  bool goes_down = false;
};

// In time order. Faults on one host can overlap.
std::vector<HostChange> host_changes_of(const FaultTrace& trace) {
  std::map<std::string, std::size_t> numbers;
  std::map<std::pair<double, std::size_t>, int> more_faults;
  for (const HostFault& fault : trace.faults) {
    const std::size_t host = numbers.try_emplace(fault.host, numbers.size()).first->second;
    ++more_faults[{fault.start_s, host}];
    --more_faults[{fault.end_s.value_or(trace.last_event_s), host}];
  }
  std::vector<int> open(numbers.size());
  std::vector<HostChange> changes;
  for (const auto& [when, more] : more_faults) {
    const auto& [time_s, host] = when;
    const bool was_down = open[host] > 0;
    open[host] += more;
    if (was_down != (open[host] > 0)) changes.push_back({time_s, host, !was_down});
  }
  return changes;
}

// The job holds `copies[n]` of host n.
DownShares down_shares_of(const FaultTrace& trace, const std::vector<HostChange>& changes,
                          const std::vector<std::size_t>& copies) {
  DownShares shares(1);
  std::size_t down = 0;
  double since_s = trace.first_event_s;
  const auto stay_until = [&](double now_s) {
    if (now_s == since_s) return;
    shares.resize(std::max(shares.size(), down + 1));
    shares[down] += (now_s - since_s) / (trace.last_event_s - trace.first_event_s);
    since_s = now_s;
  };
  for (const HostChange& change : changes) {
    stay_until(change.time_s);
    down = change.goes_down ? down + copies[change.host] : down - copies[change.host];
  }
  stay_until(trace.last_event_s);
  return shares;
}

// The variance of the counts over their mean: 1 for independent faults, more for bursts.
double dispersion_of(const std::vector<double>& counts) {
  const auto parts = static_cast<double>(counts.size());
  const double mean = std::accumulate(counts.begin(), counts.end(), 0.0) / parts;
  double squares = 0;
  for (const double count : counts) squares += (count - mean) * (count - mean);
  return std::max(1.0, squares / (parts - 1) / mean);
}

}  // namespace

FaultSummary summarise_faults(const FaultTrace& trace) {
  FaultSummary summary{.faults = trace.faults.size(),
                       .span_s = trace.last_event_s - trace.first_event_s};
  std::set<std::string> hosts;
  std::vector<double> repairs_s;
  for (const HostFault& fault : trace.faults) {
    hosts.insert(fault.host);
    ++summary.faults_by_level[fault.level];
    if (fault.end_s) repairs_s.push_back(*fault.end_s - fault.start_s);
  }
  summary.hosts_seen = hosts.size();
  const std::vector<std::size_t> each_once(hosts.size(), 1);
  summary.most_hosts_down = down_shares_of(trace, host_changes_of(trace), each_once).size() - 1;
  summary.open_faults = summary.faults - repairs_s.size();
  if (const std::optional<Distribution> repairs = distribution_of(repairs_s)) {
    summary.median_repair_s = repairs->median;
    summary.mean_repair_s = std::accumulate(repairs_s.begin(), repairs_s.end(), 0.0) /
                            static_cast<double>(repairs_s.size());
  }
  return summary;
}

Mtbf mtbf_of_count(double interruptions, Seconds observed) {
  using boost::math::chi_squared;
  const double most = quantile(chi_squared(2 * interruptions + 2), 0.95) / 2;
  const double fewest = quantile(chi_squared(2 * interruptions), 0.05) / 2;
  return {observed / interruptions, Range{observed.count() / most, observed.count() / fewest}};
}

double chance_of_more_down(int hosts, double mean) {
  return mean > 0 ? boost::math::gamma_p(hosts + 1.0, mean) : 0;
}

Mtbf mtbf_of_trace(const FaultTrace& trace, int fleet_hosts, int hosts) {
  constexpr std::size_t parts = 12;
  const double span_s = trace.last_event_s - trace.first_event_s;
  std::map<double, std::set<std::string>> bursts;
  for (const HostFault& fault : trace.faults) bursts[fault.start_s].insert(fault.host);

  std::vector<double> counts(parts);
  double interruptions = 0;
  for (const auto& [start_s, struck] : bursts) {
    const auto part = static_cast<std::size_t>((start_s - trace.first_event_s) / span_s * parts);
    ++counts[std::min(part, parts - 1)];
    interruptions += 1 - chance_of_no_hit(fleet_hosts, std::min(hosts, fleet_hosts), struck.size());
  }
  interruptions *= std::max(1.0, static_cast<double>(hosts) / fleet_hosts);
  // The whole fleet's faults are the evidence, whatever the job's size.
  const double evidence = std::max(1.0, static_cast<double>(bursts.size()) / dispersion_of(counts));
  return mtbf_of_count(evidence, Seconds{span_s / interruptions * evidence});
}

std::vector<DownShares> hosts_down_in_draws(const FaultTrace& trace, int fleet_hosts, int hosts) {
  const std::vector<HostChange> changes = host_changes_of(trace);
  std::vector<std::size_t> copies(summarise_faults(trace).hosts_seen);
  std::seed_seq seed{fleet_hosts, hosts};
  std::mt19937_64 random(seed);
  // By the rule of three, one job in a thousand at most fares worse than the worst of 3,000 draws.
  // The more whole copies of the fleet a job holds, the less the draw matters.
  const int count_of_draws = hosts % fleet_hosts == 0 ? 1 : 1 + 3000 / (1 + hosts / fleet_hosts);
  std::vector<DownShares> draws(static_cast<std::size_t>(count_of_draws));
  for (DownShares& draw : draws) {
    auto wanted = static_cast<std::size_t>(hosts % fleet_hosts);
    auto left = static_cast<std::size_t>(fleet_hosts);
    for (std::size_t& count : copies) {
      const std::size_t taken = random() % left-- < wanted ? 1 : 0;
      wanted -= taken;
      count = static_cast<std::size_t>(hosts / fleet_hosts) + taken;
    }
    draw = down_shares_of(trace, changes, copies);
  }
  return draws;
}

}  // namespace shakedown::models
