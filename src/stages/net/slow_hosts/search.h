#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.h"
#include "records/slow_hosts.h"

// The search for slow hosts. Its caller runs each round's tests, and hands all of them back.
namespace shakedown::net {

struct SearchedHost {
  std::string name;
  // Only hosts that agree in these two are compared.
  std::optional<std::string> zone;
  std::string machine_type;
  // The network nodes above it, top first. May be empty.
  std::vector<std::string> path;
};

struct SearchedFleet {
  std::vector<SearchedHost> hosts;
  std::optional<Bandwidth> expected_rate;
};

// Tests to run at once, with no host in two of them. None when the search is over.
std::vector<PairTest> next_search_round(const SearchedFleet& fleet,
                                        const std::vector<PairTest>& done);

SlowHostSearch conclude_search(const SearchedFleet& fleet, const std::vector<PairTest>& done);

}  // namespace shakedown::net
