#pragma once

#include <cstdint>
#include <vector>

#include "topology/host_tree.h"
#include "topology/place.h"

namespace shakedown::topology {

struct TrafficLink {
  std::size_t peer = 0;
  // Both directions together.
  double bytes = 0;
  // The bytes on a whole-number scale, so that equal sums compare equal.
  std::int64_t weight = 0;
};

// What the positions of an order send each other in a step. They form a grid, with a row for each
// pipeline stage and a column for each place in the data ring.
struct Traffic {
  // Each link is listed at both of its ends.
  std::vector<std::vector<TrafficLink>> links;
  std::vector<std::size_t> row;
  std::vector<std::size_t> column;
  std::size_t rows = 0;
  std::size_t columns = 0;
  // Every row is one ring and every column one pipeline, and there are no other links.
  bool is_plain_grid = false;

  std::size_t size() const { return links.size(); }
};

// A position stands for `bundle` consecutive hosts.
Traffic traffic_of(const Plan& plan, std::size_t bundle = 1);

// The weight of the links by the highest layer that they cross. Comparing two of these as vectors
// compares the crossing bytes from the top layer down.
using CrossingCost = std::vector<std::int64_t>;
CrossingCost crossing_cost(const HostTree& tree, const Traffic& traffic, const HostIds& order);

std::vector<double> bytes_crossing(const HostTree& tree, const Traffic& traffic,
                                   const HostIds& order);

}  // namespace shakedown::topology
