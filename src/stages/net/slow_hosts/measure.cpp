#include "stages/net/slow_hosts/measure.h"

#include <algorithm>

#include "os/progress.h"
#include "stages/net/run.h"
#include "stages/net/slow_hosts/search.h"

namespace shakedown::net {
namespace {

constexpr int screening_rounds_at_most = 3;

SearchedFleet searched_fleet(const Hosts& hosts, const SlowHostOptions& options) {
  SearchedFleet searched{.expected_rate = options.expected_rate};
  for (const Host& host : hosts) {
    SearchedHost& entry = searched.hosts.emplace_back(SearchedHost{host.name, host.zone});
    if (options.paths.contains(host.name)) entry.path = options.paths.at(host.name);
    if (options.machine_types.contains(host.name)) {
      entry.machine_type = options.machine_types.at(host.name);
    }
  }
  return searched;
}

// One direction after the other, since a link may be slow in one alone.
void run_search_round(fleet::Fleet& fleet, const std::map<std::string, Host>& hosts,
                      const StreamOptions& options, std::vector<PairTest>& tests) {
  std::vector<HostPair> pairs;
  pairs.reserve(tests.size());
  for (const PairTest& test : tests) pairs.push_back({hosts.at(test.from), hosts.at(test.to)});
  const std::vector<StreamRate> there = start_streams(fleet, pairs, options)();
  for (HostPair& pair : pairs) std::swap(pair.from, pair.to);
  const std::vector<StreamRate> back = start_streams(fleet, pairs, options)();
  for (std::size_t i = 0; i < tests.size(); ++i) {
    // An unknown rate is the least.
    tests[i].bits_per_s = std::min(there[i].bits_per_s, back[i].bits_per_s);
    tests[i].rtt_us = std::min(there[i].rtt_us, back[i].rtt_us);
  }
}

}  // namespace

SlowHostSearch find_slow_hosts(fleet::Fleet& fleet, const Hosts& hosts,
                               const SlowHostOptions& options) {
  const SearchedFleet searched = searched_fleet(hosts, options);
  std::map<std::string, Host> by_name;
  for (const Host& host : hosts) by_name[host.name] = host;

  std::vector<PairTest> done;
  while (true) {
    std::vector<PairTest> tests = next_search_round(searched, done);
    if (tests.empty()) break;
    const double round = tests[0].round;
    os::progress::show(tests[0].purpose == pair_purpose::screen ? "slow hosts: screening"
                                                                : "slow hosts: confirming",
                       (round - 1) / (round + 2));
    run_search_round(fleet, by_name, options, tests);
    done.insert(done.end(), tests.begin(), tests.end());
  }
  SlowHostSearch search = conclude_search(searched, done);
  for (HostSpeed& host : search.hosts) {
    if (const std::optional<Error> loss = fleet.loss(host.name)) {
      std::erase(search.slow_hosts, host.name);
      host = {.name = host.name, .why = loss->what()};
    }
  }
  return search;
}

Seconds expected_slow_host_time(const SlowHostOptions& options) {
  return (options.duration + shortest_stream_warm_up) * 2 * screening_rounds_at_most;
}

}  // namespace shakedown::net
