#pragma once

#include <vector>

#include "core/host.h"

namespace shakedown::monitor {

// Between two hosts, by their places in the list.
struct ProbePath {
  std::size_t from = 0;
  std::size_t to = 0;
};

// One for each pair of zones, and one inside each zone that has two hosts.
std::vector<ProbePath> probe_paths(const Hosts& hosts);

}  // namespace shakedown::monitor
