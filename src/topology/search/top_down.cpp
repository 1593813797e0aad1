#include <algorithm>
#include <numeric>

#include "topology/search/search.h"

namespace shakedown::topology {
namespace {

using GridRegion = std::vector<std::size_t>;

struct SettledRegion {
  // Of the links inside the region. Those that leave it cross every lower layer wherever they end.
  CrossingCost cost;
  // Each position with its host.
  std::vector<std::pair<std::size_t, std::size_t>> seats;
};

class GridDivider {
 public:
  GridDivider(const HostTree& tree, const Traffic& traffic)
      : tree_(tree), traffic_(traffic), owner_(traffic.size(), no_index) {}

  // Seats the region on the hosts from `begin` to `end`, which share every layer above `layer`.
  SettledRegion settle(const GridRegion& region, std::size_t layer, std::size_t begin,
                       std::size_t end, std::size_t tries) {
    SettledRegion best{.cost = CrossingCost(tree_.layers())};
    if (layer == tree_.layers()) {
      for (const std::size_t position : region) best.seats.emplace_back(position, begin++);
      return best;
    }
    const std::size_t first_child = tree_.node[layer][begin];
    std::vector<std::size_t> capacities;
    for (std::size_t child = first_child; child <= tree_.node[layer][end - 1]; ++child) {
      capacities.push_back(tree_.hosts_under(layer, child));
    }
    const auto settle_child = [&](const GridRegion& share, std::size_t child, std::size_t more) {
      const std::vector<std::size_t>& first = tree_.first[layer];
      return settle(share, layer + 1, first[first_child + child], first[first_child + child + 1],
                    more);
    };
    const auto keep_if_better = [&](SettledRegion settled) {
      if (best.seats.empty() || settled.cost < best.cost) best = std::move(settled);
    };
    for (const std::size_t child : children_that_hold(region.size(), capacities)) {
      keep_if_better(settle_child(region, child, tries));
    }
    if (!best.seats.empty()) return best;

    const Divisions divisions = cheapest_divisions(region, capacities, tries);
    for (const std::vector<std::size_t>& owners : divisions.owners) {
      std::vector<GridRegion> shares(capacities.size());
      for (std::size_t at = 0; at < region.size(); ++at) shares[owners[at]].push_back(region[at]);
      SettledRegion whole{.cost = CrossingCost(tree_.layers())};
      whole.cost[layer] = divisions.cut;
      for (std::size_t child = 0; child < shares.size(); ++child) {
        if (shares[child].empty()) continue;
        const SettledRegion part =
            settle_child(shares[child], child, tries / divisions.owners.size());
        std::ranges::transform(whole.cost, part.cost, whole.cost.begin(), std::plus{});
        whole.seats.insert(whole.seats.end(), part.seats.begin(), part.seats.end());
      }
      keep_if_better(std::move(whole));
    }
    return best;
  }

 private:
  // Ways to divide a region that tie at this layer, and may differ below.
  struct Divisions {
    std::int64_t cut = std::numeric_limits<std::int64_t>::max();
    std::vector<std::vector<std::size_t>> owners;
  };

  // The roomiest first: on a tie it wins, and its other hosts are near spares.
  static std::vector<std::size_t> children_that_hold(std::size_t hosts,
                                                     const std::vector<std::size_t>& capacities) {
    std::vector<std::size_t> children;
    for (std::size_t child = 0; child < capacities.size(); ++child) {
      if (capacities[child] >= hosts) children.push_back(child);
    }
    std::ranges::stable_sort(children, std::greater{},
                             [&](std::size_t child) { return capacities[child]; });
    return children;
  }

  Divisions cheapest_divisions(const GridRegion& region, const std::vector<std::size_t>& capacities,
                               std::size_t most) {
    Divisions best;
    const auto consider = [&](const GridWalk& walk, const std::vector<std::size_t>& dealt) {
      for (std::size_t at = 0; at < dealt.size(); ++at) owner_[walk.positions[at]] = dealt[at];
      const std::int64_t cut = cut_inside(region, best.cut);
      if (cut < best.cut) best = {.cut = cut};
      if (cut > best.cut || best.owners.size() == most) return;
      std::vector<std::size_t> owners;
      owners.reserve(region.size());
      for (const std::size_t position : region) owners.push_back(owner_[position]);
      if (std::ranges::count(best.owners, owners) == 0) best.owners.push_back(std::move(owners));
    };
    for (const GridWalk& walk : walks_through(traffic_, region)) {
      for (const Packing packing : all_packings) {
        consider(walk, pack_positions(walk.band_end, capacities, packing));
        if (packing != Packing::largest_first) {
          consider(walk, pack_positions(walk.line_end, capacities, packing));
        }
      }
    }
    for (const std::size_t position : region) owner_[position] = no_index;
    return best;
  }

  // Stops counting once it is over `limit`.
  std::int64_t cut_inside(const GridRegion& region, std::int64_t limit) const {
    std::int64_t cut = 0;
    for (const std::size_t position : region) {
      for (const TrafficLink& link : traffic_.links[position]) {
        const std::size_t other = owner_[link.peer];
        if (other != no_index && other > owner_[position]) cut += link.weight;
      }
      if (cut > limit) break;
    }
    return cut;
  }

  const HostTree& tree_;
  const Traffic& traffic_;
  // The child of each position of the region that is being divided.
  std::vector<std::size_t> owner_;
};

}  // namespace

HostIds divide_top_down(const HostTree& tree, const Traffic& traffic) {
  GridRegion grid(traffic.size());
  std::iota(grid.begin(), grid.end(), std::size_t{0});
  // Following up a tie multiplies the work, which only a small job can afford.
  const std::size_t tries = std::clamp<std::size_t>(4096 / tree.size(), 1, 8);
  const SettledRegion settled = GridDivider(tree, traffic).settle(grid, 0, 0, tree.size(), tries);
  HostIds order(traffic.size());
  for (const auto& [position, host] : settled.seats) order[position] = host;
  return order;
}

}  // namespace shakedown::topology
