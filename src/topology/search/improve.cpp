#include <algorithm>
#include <random>

#include "topology/search/search.h"

namespace shakedown::topology {
namespace {

struct SwapSearch {
  const HostTree& tree;
  const Traffic& traffic;
  HostIds order;
  std::vector<std::size_t> position_of = std::vector<std::size_t>(tree.size(), no_index);
  // used_under[layer][node]: its hosts that have a position.
  std::vector<std::vector<std::size_t>> used_under;
  // By weight: the crossing cost, the unplaced hosts in use, then for each layer the hosts that
  // have no spare under their node.
  std::vector<std::int64_t> change = std::vector<std::int64_t>(2 * tree.layers() + 1);
  std::mt19937_64 random;

  // Swaps that change nothing are taken too: they shift a border until a gain comes in reach.
  bool run(std::size_t attempts) {
    for (std::size_t at = 0; at < order.size(); ++at) position_of[order[at]] = at;
    for (std::size_t layer = 0; layer < tree.layers(); ++layer) {
      used_under.emplace_back(tree.nodes_in(layer));
      for (const std::size_t host : order) ++used_under[layer][tree.node[layer][host]];
    }
    bool gained = false;
    for (std::size_t attempt = 0; attempt < attempts; ++attempt) {
      const std::size_t position = pick(order.size());
      const std::size_t leaving = order[position];
      const std::size_t coming = pick_host_for(position);
      if (tree.split_layer(leaving, coming) == tree.layers()) continue;
      std::ranges::fill(change, 0);
      tally(leaving, coming, -1);
      exchange(leaving, coming);
      tally(leaving, coming, 1);
      const auto decisive = std::ranges::find_if(change, [](std::int64_t by) { return by != 0; });
      if (decisive == change.end()) continue;
      if (*decisive > 0) exchange(coming, leaving);
      gained = gained || *decisive < 0;
    }
    return gained;
  }

  // The standard fixes this engine's numbers, but not those of its distributions.
  std::size_t pick(std::size_t count) { return random() % count; }

  // Mostly one that is near a neighbour's host.
  std::size_t pick_host_for(std::size_t position) {
    const std::vector<TrafficLink>& links = traffic.links[position];
    const std::size_t layer = pick(tree.layers() + 1);
    if (links.empty() || layer == tree.layers()) return pick(tree.size());
    const std::size_t node = tree.node[layer][order[links[pick(links.size())].peer]];
    return tree.first[layer][node] + pick(tree.hosts_under(layer, node));
  }

  // `leaving` has a position; `coming` may be a spare.
  void exchange(std::size_t leaving, std::size_t coming) {
    order[position_of[leaving]] = coming;
    if (position_of[coming] != no_index) {
      order[position_of[coming]] = leaving;
    } else {
      for (std::size_t layer = 0; layer < tree.layers(); ++layer) {
        --used_under[layer][tree.node[layer][leaving]];
        ++used_under[layer][tree.node[layer][coming]];
      }
    }
    std::swap(position_of[leaving], position_of[coming]);
  }

  // Adds the part of the score that a swap of the two can change.
  void tally(std::size_t left, std::size_t right, std::int64_t sign) {
    const std::size_t layers = tree.layers();
    const bool with_spare = position_of[left] == no_index || position_of[right] == no_index;
    for (const std::size_t host : {left, right}) {
      for (std::size_t layer = 0; with_spare && layer < layers; ++layer) {
        const std::size_t node = tree.node[layer][host];
        const std::size_t used = used_under[layer][node];
        if (used == tree.hosts_under(layer, node)) {
          change[layers + 1 + layer] += sign * static_cast<std::int64_t>(used);
        }
      }
      if (position_of[host] == no_index) continue;
      if (with_spare && tree.is_unplaced(host)) change[layers] += sign;
      for (const TrafficLink& link : traffic.links[position_of[host]]) {
        const std::size_t layer = tree.split_layer(host, order[link.peer]);
        if (layer < layers) change[layer] += sign * link.weight;
      }
    }
  }
};

// Branch and bound over bottom nodes, since the hosts under one are interchangeable.
struct EveryOrder {
  const HostTree& tree;
  const Traffic& traffic;
  HostIds& best;
  CrossingCost best_cost = crossing_cost(tree, traffic, best);
  HostIds order;
  CrossingCost cost = CrossingCost(tree.layers());
  std::vector<std::size_t> taken = std::vector<std::size_t>(tree.nodes_in(tree.layers() - 1));
  // Enough for every order of any nine hosts.
  std::size_t steps_left = 1'000'000;

  // False once the budget is spent.
  bool extend() {
    if (cost >= best_cost) return true;
    if (order.size() == traffic.size()) {
      best = order;
      best_cost = cost;
      return true;
    }
    const std::size_t bottom = tree.layers() - 1;
    for (std::size_t node = 0; node < taken.size(); ++node) {
      if (taken[node] == tree.hosts_under(bottom, node)) continue;
      if (steps_left-- == 0) return false;
      const std::size_t host = tree.first[bottom][node] + taken[node]++;
      charge(host, 1);
      order.push_back(host);
      if (!extend()) return false;
      order.pop_back();
      charge(host, -1);
      --taken[node];
    }
    return true;
  }

  void charge(std::size_t host, std::int64_t sign) {
    for (const TrafficLink& link : traffic.links[order.size()]) {
      if (link.peer >= order.size()) continue;
      const std::size_t layer = tree.split_layer(host, order[link.peer]);
      if (layer < cost.size()) cost[layer] += sign * link.weight;
    }
  }
};

}  // namespace

HostIds improve_by_swaps(const HostTree& tree, const Traffic& traffic, const HostIds& order) {
  SwapSearch search{tree, traffic, order};
  const std::size_t attempts =
      std::max(40 * order.size(), std::min<std::size_t>(500 * order.size(), 200'000));
  return search.run(attempts) ? search.order : order;
}

bool search_every_order(const HostTree& tree, const Traffic& traffic, HostIds& order) {
  constexpr std::size_t most_positions = 16;
  return traffic.size() <= most_positions && EveryOrder{tree, traffic, order}.extend();
}

}  // namespace shakedown::topology
