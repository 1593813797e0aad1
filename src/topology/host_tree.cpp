#include "topology/host_tree.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "core/text.h"

namespace shakedown::topology {
namespace {

bool sits_before(const SitedHost& left, const SitedHost& right, bool zoned) {
  if (zoned && left.zone != right.zone) {
    return left.zone && (!right.zone || natural_less(*left.zone, *right.zone));
  }
  if (left.path.empty() != right.path.empty()) return right.path.empty();
  const auto [ours, theirs] = std::ranges::mismatch(left.path, right.path);
  const bool left_ended = ours == left.path.end();
  const bool right_ended = theirs == right.path.end();
  if (left_ended && right_ended) return natural_less(left.name, right.name);
  return left_ended || (!right_ended && natural_less(*ours, *theirs));
}

// How many of the tree's layers, from the top, have both hosts under one node.
std::size_t layers_shared(const SitedHost& left, const SitedHost& right, bool zoned,
                          std::size_t layers) {
  if (zoned && left.zone != right.zone) return 0;
  const auto parts = static_cast<std::size_t>(std::ranges::mismatch(left.path, right.path).in1 -
                                              left.path.begin());
  if (parts > 0 && left.path == right.path) return layers;
  // Without a zone, only a common switch shows that two hosts are in the same one.
  return zoned && (left.zone || parts > 0) ? parts + 1 : parts;
}

template <typename Shared>
void number_tree_nodes(HostTree& tree, std::size_t layers, const Shared& shared_with_previous) {
  tree.node.resize(layers);
  tree.first.resize(layers);
  for (std::size_t host = 0; host < tree.size(); ++host) {
    const std::size_t shared = host == 0 ? 0 : shared_with_previous(host);
    for (std::size_t layer = 0; layer < layers; ++layer) {
      if (layer >= shared) tree.first[layer].push_back(host);
      tree.node[layer].push_back(tree.first[layer].size() - 1);
    }
  }
  for (std::vector<std::size_t>& starts : tree.first) starts.push_back(tree.size());
}

}  // namespace

HostIds numbers_below(std::size_t count) {
  HostIds hosts(count);
  std::iota(hosts.begin(), hosts.end(), std::size_t{0});
  return hosts;
}

bool HostTree::is_unplaced(std::size_t host) const {
  const bool has_paths = layers() > (zoned ? 1U : 0U);
  return hosts[host]->path.empty() && (has_paths || !hosts[host]->zone);
}

HostTree host_tree_of(const Topology& topology) {
  HostTree tree;
  std::set<std::string> zones;
  std::size_t depth = 0;
  for (const SitedHost& host : topology.hosts) {
    tree.hosts.push_back(&host);
    if (host.zone) zones.insert(*host.zone);
    depth = std::max(depth, host.path.size());
  }
  tree.zoned = zones.size() > 1;
  std::ranges::sort(tree.hosts, [&](const SitedHost* left, const SitedHost* right) {
    return sits_before(*left, *right, tree.zoned);
  });
  const std::size_t layers = depth + (tree.zoned ? 1 : 0);
  number_tree_nodes(tree, layers, [&](std::size_t host) {
    return layers_shared(*tree.hosts[host - 1], *tree.hosts[host], tree.zoned, layers);
  });
  return tree;
}

HostTree subtree_of(const HostTree& tree, const HostIds& kept) {
  HostTree subtree{.zoned = tree.zoned};
  for (const std::size_t host : kept) subtree.hosts.push_back(tree.hosts[host]);
  number_tree_nodes(subtree, tree.layers(),
                    [&](std::size_t host) { return tree.split_layer(kept[host - 1], kept[host]); });
  return subtree;
}

std::vector<std::string> layer_names(const HostTree& tree) {
  std::vector<std::string> names;
  if (tree.zoned) names.emplace_back("zone");
  for (int depth = 1; names.size() < tree.layers(); ++depth) names.push_back(std::to_string(depth));
  return names;
}

HostIds plainly_sorted(const HostTree& tree, HostIds hosts) {
  std::ranges::sort(hosts, [&](std::size_t left, std::size_t right) {
    if (tree.is_unplaced(left) != tree.is_unplaced(right)) return tree.is_unplaced(right);
    const SitedHost& ours = *tree.hosts[left];
    const SitedHost& theirs = *tree.hosts[right];
    if (tree.zoned && ours.zone != theirs.zone) return ours.zone < theirs.zone;
    return std::tie(ours.path, ours.name) < std::tie(theirs.path, theirs.name);
  });
  return hosts;
}

}  // namespace shakedown::topology
