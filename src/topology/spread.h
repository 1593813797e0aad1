#pragma once

#include <string>
#include <vector>

#include "topology/host_tree.h"
#include "topology/place.h"

namespace shakedown::topology {

// Refuses a limit on something that the topology does not show.
void check_limits_apply(const HostTree& tree, const std::vector<SpreadLimit>& limits);

std::vector<SpreadBreach> breaches_of(const HostTree& tree, const HostIds& order,
                                      const std::vector<SpreadLimit>& limits);

// The hosts of the largest nodes that the limits allow, in rising order.
HostIds hosts_within(const HostTree& tree, std::vector<SpreadLimit> limits);

// The hosts that share a zone and a whole path.
struct BottomNode {
  std::optional<std::string> zone;
  // Empty for hosts whose place is unknown.
  std::vector<std::string> path;
  // Of the order, rising.
  std::vector<std::size_t> positions;
  std::size_t spares = 0;
  std::size_t excluded = 0;
};
SHAKEDOWN_FIELDS(BottomNode, zone, path, positions, spares, excluded)

// In the tree's order.
std::vector<BottomNode> bottom_nodes_of(const Topology& topology, const PlaceResult& result);

}  // namespace shakedown::topology
