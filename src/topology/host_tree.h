#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "records/topology.h"

namespace shakedown::topology {

// Indices of a HostTree's hosts. As an order, it gives the host of each position.
using HostIds = std::vector<std::size_t>;
inline constexpr std::size_t no_index = std::numeric_limits<std::size_t>::max();
// 0, 1, 2 and so on.
HostIds numbers_below(std::size_t count);

// Hosts sorted by zone, path and name, so that the hosts under any node are adjacent. A host whose
// place is unknown has nodes of its own.
struct HostTree {
  // Into the Topology, which must outlive the tree.
  std::vector<const SitedHost*> hosts;
  // Layer 0 is the zones.
  bool zoned = false;
  // node[layer][host], counted from 0 in each layer.
  std::vector<std::vector<std::size_t>> node;
  // The hosts of a node run from first[layer][node] up to first[layer][node + 1].
  std::vector<std::vector<std::size_t>> first;

  std::size_t size() const { return hosts.size(); }
  std::size_t layers() const { return node.size(); }
  std::size_t nodes_in(std::size_t layer) const { return first[layer].size() - 1; }
  std::size_t hosts_under(std::size_t layer, std::size_t id) const {
    return first[layer][id + 1] - first[layer][id];
  }
  // The highest layer at which the two differ; layers() if there is none.
  std::size_t split_layer(std::size_t left, std::size_t right) const {
    std::size_t layer = 0;
    while (layer < node.size() && node[layer][left] == node[layer][right]) ++layer;
    return layer;
  }
  // Where no host has a path, a zone is place enough.
  bool is_unplaced(std::size_t host) const;
};

HostTree host_tree_of(const Topology& topology);
// The same layers over some of the hosts, given in rising order.
HostTree subtree_of(const HostTree& tree, const HostIds& kept);
std::vector<std::string> layer_names(const HostTree& tree);

// By zone, path and name as plain strings, unplaced hosts last: what a sorting script gives.
HostIds plainly_sorted(const HostTree& tree, HostIds hosts);

}  // namespace shakedown::topology
