#include <algorithm>
#include <random>

#include "topology/search/search.h"

namespace shakedown::topology {
namespace {

class SwapSearch {
 public:
  SwapSearch(const HostTree& tree, const Traffic& traffic, const HostIds& order)
      : tree_(tree),
        traffic_(traffic),
        order_(order),
        position_(tree.size(), no_index),
        change_(2 * tree.layers() + 1) {
    for (std::size_t at = 0; at < order.size(); ++at) position_[order[at]] = at;
    for (std::size_t layer = 0; layer < tree.layers(); ++layer) {
      used_.emplace_back(tree.nodes_in(layer));
      for (const std::size_t host : order) ++used_[layer][tree.node[layer][host]];
    }
  }

  // Swaps that change nothing are taken too: they shift a border until a gain comes in reach.
  bool run(std::size_t attempts) {
    bool gained = false;
    for (std::size_t attempt = 0; attempt < attempts; ++attempt) {
      const std::size_t position = pick(order_.size());
      const std::size_t leaving = order_[position];
      const std::size_t coming = pick_host_for(position);
      if (tree_.split_layer(leaving, coming) == tree_.layers()) continue;
      std::ranges::fill(change_, 0);
      tally(leaving, coming, -1);
      exchange(leaving, coming);
      tally(leaving, coming, 1);
      const auto decisive = std::ranges::find_if(change_, [](std::int64_t by) { return by != 0; });
      if (decisive == change_.end()) continue;
      if (*decisive > 0) exchange(coming, leaving);
      gained = gained || *decisive < 0;
    }
    return gained;
  }

  const HostIds& order() const { return order_; }

 private:
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::size_t pick(std::size_t count) { return random_() % count; }

  // Mostly one that is near a neighbour's host.
  std::size_t pick_host_for(std::size_t position) {
    const std::vector<TrafficLink>& links = traffic_.links[position];
    const std::size_t layer = pick(tree_.layers() + 1);
    if (links.empty() || layer == tree_.layers()) return pick(tree_.size());
    const std::size_t node = tree_.node[layer][order_[links[pick(links.size())].peer]];
    return tree_.first[layer][node] + pick(tree_.hosts_under(layer, node));
  }

  // `leaving` has a position; `coming` may be a spare.
  void exchange(std::size_t leaving, std::size_t coming) {
    order_[position_[leaving]] = coming;
    if (position_[coming] != no_index) {
      order_[position_[coming]] = leaving;
    } else {
      for (std::size_t layer = 0; layer < tree_.layers(); ++layer) {
        --used_[layer][tree_.node[layer][leaving]];
        ++used_[layer][tree_.node[layer][coming]];
      }
    }
    std::swap(position_[leaving], position_[coming]);
  }

  // Adds the part of the score that a swap of the two can change.
  void tally(std::size_t left, std::size_t right, std::int64_t sign) {
    const std::size_t layers = tree_.layers();
    const bool with_spare = position_[left] == no_index || position_[right] == no_index;
    for (const std::size_t host : {left, right}) {
      for (std::size_t layer = 0; with_spare && layer < layers; ++layer) {
        const std::size_t node = tree_.node[layer][host];
        const std::size_t used = used_[layer][node];
        if (used == tree_.hosts_under(layer, node)) {
          change_[layers + 1 + layer] += sign * static_cast<std::int64_t>(used);
        }
      }
      if (position_[host] == no_index) continue;
      if (with_spare && tree_.is_unplaced(host)) change_[layers] += sign;
      for (const TrafficLink& link : traffic_.links[position_[host]]) {
        const std::size_t layer = tree_.split_layer(host, order_[link.peer]);
        if (layer < layers) change_[layer] += sign * link.weight;
      }
    }
  }

  const HostTree& tree_;
  const Traffic& traffic_;
  HostIds order_;
  std::vector<std::size_t> position_;
  // used_[layer][node]: its hosts that have a position.
  std::vector<std::vector<std::size_t>> used_;
  // By weight: the crossing cost, the unplaced hosts in use, then for each layer the hosts that
  // have no spare under their node.
  std::vector<std::int64_t> change_;
  std::mt19937_64 random_;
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
  SwapSearch search(tree, traffic, order);
  const std::size_t attempts =
      std::max(40 * order.size(), std::min<std::size_t>(500 * order.size(), 200'000));
  return search.run(attempts) ? search.order() : order;
}

bool search_every_order(const HostTree& tree, const Traffic& traffic, HostIds& order) {
  constexpr std::size_t most_positions = 16;
  return traffic.size() <= most_positions && EveryOrder{tree, traffic, order}.extend();
}

}  // namespace shakedown::topology
