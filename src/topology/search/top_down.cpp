#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "topology/search/search.h"

namespace shakedown::topology {
namespace {

using GridRegion = std::vector<std::size_t>;

// A path through some positions of the grid, on which any stretch is a compact patch.
struct GridWalk {
  std::vector<std::size_t> positions;
  // For each step, where its run ends. The walk is offered with long runs and with short ones.
  std::vector<std::size_t> band_end;
  std::vector<std::size_t> line_end;
};

// One axis of a region, without the gaps that other regions leave in it.
struct GridAxis {
  std::vector<std::size_t> index;
  std::size_t length = 0;
};

GridAxis axis_of_region(const std::vector<std::size_t>& coordinate, const GridRegion& region) {
  std::vector<std::size_t> values;
  values.reserve(region.size());
  for (const std::size_t position : region) values.push_back(coordinate[position]);
  GridAxis axis{.index = values};
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  for (std::size_t& index : axis.index) {
    index = static_cast<std::size_t>(std::ranges::lower_bound(values, index) - values.begin());
  }
  axis.length = values.size();
  return axis;
}

// Widths that cut the axis into a few even bands, and the narrow ones.
std::set<std::size_t> band_widths(std::size_t length) {
  std::set<std::size_t> widths;
  for (std::size_t count = 1; count <= length; count += count < 4 ? 1 : count) {
    widths.insert((length + count - 1) / count);
    widths.insert(count);
  }
  return widths;
}

GridWalk snake_through(const GridRegion& region, const GridAxis& across, const GridAxis& along,
                       std::size_t width) {
  // A step's number on the walk through the whole rectangle.
  std::vector<std::pair<std::size_t, std::size_t>> steps;
  steps.reserve(region.size());
  for (std::size_t at = 0; at < region.size(); ++at) {
    const std::size_t band = across.index[at] / width;
    const std::size_t offset = across.index[at] % width;
    const std::size_t line = band % 2 == 0 ? along.index[at] : along.length - 1 - along.index[at];
    const std::size_t step = line % 2 == 0 ? offset : width - 1 - offset;
    steps.emplace_back((band * along.length + line) * width + step, region[at]);
  }
  std::ranges::sort(steps);
  const auto run_ends = [&](std::size_t run_length) {
    std::vector<std::size_t> ends(steps.size(), steps.size());
    for (std::size_t at = steps.size() - 1; at > 0; --at) {
      const bool same_run = steps[at - 1].first / run_length == steps[at].first / run_length;
      ends[at - 1] = same_run ? ends[at] : at;
    }
    return ends;
  };
  GridWalk walk{.band_end = run_ends(along.length * width), .line_end = run_ends(width)};
  walk.positions.reserve(steps.size());
  for (const auto& step : steps) walk.positions.push_back(step.second);
  return walk;
}

// Cuts the region into bands of rows, or of columns, and snakes along each band. There is a walk
// for each of several band widths; the first goes ring by ring.
std::vector<GridWalk> walks_through(const Traffic& traffic, const GridRegion& region) {
  const GridAxis rows = axis_of_region(traffic.row, region);
  const GridAxis columns = axis_of_region(traffic.column, region);
  if (rows.length == 1) return {snake_through(region, rows, columns, 1)};
  if (columns.length == 1) return {snake_through(region, columns, rows, 1)};
  std::vector<GridWalk> walks;
  for (const std::size_t width : band_widths(rows.length)) {
    walks.push_back(snake_through(region, rows, columns, width));
  }
  for (const std::size_t width : band_widths(columns.length)) {
    walks.push_back(snake_through(region, columns, rows, width));
  }
  return walks;
}

// Ways to deal a row of positions to nodes of limited size. The row is made of runs, such as
// rings, that are dear to cut.
enum class Packing {
  // The largest node first, each filled, with no regard for runs.
  largest_first,
  // Each node gets one stretch, which ends with a run if a fitting node or the slack allows.
  aligned_stretches,
  // Whole runs first; the other runs are pieced together from what is left.
  whole_runs,
};

class RunPacker {
 public:
  // `run_end[i]` is where the run that holds position i ends.
  RunPacker(const std::vector<std::size_t>& run_end, const std::vector<std::size_t>& capacities)
      : run_end_(run_end),
        slack_(std::reduce(capacities.begin(), capacities.end()) - run_end.size()) {
    for (std::size_t node = capacities.size(); node-- > 0;) {
      by_room_[capacities[node]].push_back(node);
    }
    owners_.reserve(run_end.size());
  }

  // The index into `capacities` for each position.
  std::vector<std::size_t> pack(Packing packing) {
    while (left() > 0) {
      const std::size_t largest = by_room_.rbegin()->first;
      if (packing == Packing::largest_first || largest >= left()) {
        deal(largest, std::min(largest, left()));
      } else if (packing == Packing::aligned_stretches) {
        deal_aligned_stretch(largest);
      } else {
        deal_whole_runs(largest);
      }
    }
    return std::move(owners_);
  }

 private:
  std::size_t left() const { return run_end_.size() - owners_.size(); }
  std::size_t rest_of_run() const { return run_end_[owners_.size()] - owners_.size(); }
  bool is_inside_run() const {
    return !owners_.empty() && run_end_[owners_.size() - 1] != owners_.size();
  }

  // The most positions, up to `room`, that end with a run.
  std::size_t aligned_count(std::size_t room) const {
    const std::size_t start = owners_.size();
    if (room >= left()) return left();
    const auto cut_run = std::ranges::lower_bound(run_end_, run_end_[start + room]);
    return std::max(start, static_cast<std::size_t>(cut_run - run_end_.begin())) - start;
  }

  std::size_t deal(std::size_t room, std::size_t count) {
    const auto nodes = by_room_.find(room);
    const std::size_t node = nodes->second.back();
    nodes->second.pop_back();
    if (nodes->second.empty()) by_room_.erase(nodes);
    owners_.insert(owners_.end(), count, node);
    return node;
  }

  void deal_aligned_stretch(std::size_t largest) {
    for (auto nodes = by_room_.rbegin(); nodes != by_room_.rend(); ++nodes) {
      const std::size_t room = nodes->first;
      const std::size_t count = aligned_count(room);
      if (count == 0) break;
      if (room - count > slack_) continue;
      slack_ -= room - count;
      deal(room, count);
      return;
    }
    deal(largest, largest);
  }

  void deal_whole_runs(std::size_t largest) {
    std::size_t room = largest;
    std::size_t count = aligned_count(largest);
    if (count == 0) {
      count = largest;
    } else if (is_inside_run()) {
      count = rest_of_run();
      room = by_room_.lower_bound(count)->first;
    }
    const std::size_t node = deal(room, count);
    if (room > count) by_room_[room - count].push_back(node);
  }

  const std::vector<std::size_t>& run_end_;
  // Hosts that may still go unused.
  std::size_t slack_;
  std::map<std::size_t, std::vector<std::size_t>> by_room_;
  std::vector<std::size_t> owners_;
};

struct SettledRegion {
  // Of the links inside the region. Those that leave it cross every lower layer wherever they end.
  CrossingCost cost;
  // Each position with its host.
  std::vector<std::pair<std::size_t, std::size_t>> seats;
};

struct GridDivider {
  const HostTree& tree;
  const Traffic& traffic;
  // The child of each position of the region that is being divided.
  std::vector<std::size_t> owner = std::vector<std::size_t>(traffic.size(), no_index);

  // Seats the region on the hosts from `begin` to `end`, which share every layer above `layer`.
  SettledRegion settle(const GridRegion& region, std::size_t layer, std::size_t begin,
                       std::size_t end, std::size_t tries) {
    SettledRegion best{.cost = CrossingCost(tree.layers())};
    if (layer == tree.layers()) {
      for (const std::size_t position : region) best.seats.emplace_back(position, begin++);
      return best;
    }
    const std::size_t first_child = tree.node[layer][begin];
    std::vector<std::size_t> capacities;
    for (std::size_t child = first_child; child <= tree.node[layer][end - 1]; ++child) {
      capacities.push_back(tree.hosts_under(layer, child));
    }
    const auto settle_child = [&](const GridRegion& share, std::size_t child, std::size_t more) {
      const std::vector<std::size_t>& first = tree.first[layer];
      return settle(share, layer + 1, first[first_child + child], first[first_child + child + 1],
                    more);
    };
    const auto keep_if_better = [&](SettledRegion settled) {
      if (best.seats.empty() || settled.cost < best.cost) best = std::move(settled);
    };
    // The roomiest first: on a tie it wins, and its other hosts are near spares.
    std::vector<std::size_t> holders = numbers_below(capacities.size());
    std::erase_if(holders, [&](std::size_t child) { return capacities[child] < region.size(); });
    std::ranges::stable_sort(holders, std::greater{},
                             [&](auto child) { return capacities[child]; });
    for (const std::size_t child : holders) {
      keep_if_better(settle_child(region, child, tries));
    }
    if (!best.seats.empty()) return best;

    const Divisions divisions = cheapest_divisions(region, capacities, tries);
    for (const std::vector<std::size_t>& owners : divisions.owners) {
      std::vector<GridRegion> shares(capacities.size());
      for (std::size_t at = 0; at < region.size(); ++at) shares[owners[at]].push_back(region[at]);
      SettledRegion whole{.cost = CrossingCost(tree.layers())};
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

  // Ways to divide a region that tie at this layer, and may differ below.
  struct Divisions {
    std::int64_t cut = std::numeric_limits<std::int64_t>::max();
    std::vector<std::vector<std::size_t>> owners;
  };

  Divisions cheapest_divisions(const GridRegion& region, const std::vector<std::size_t>& capacities,
                               std::size_t most) {
    Divisions best;
    const auto consider = [&](const GridWalk& walk, const std::vector<std::size_t>& dealt) {
      for (std::size_t at = 0; at < dealt.size(); ++at) owner[walk.positions[at]] = dealt[at];
      const std::int64_t cut = cut_inside(region, best.cut);
      if (cut < best.cut) best = {.cut = cut};
      if (cut > best.cut || best.owners.size() == most) return;
      std::vector<std::size_t> owners;
      owners.reserve(region.size());
      for (const std::size_t position : region) owners.push_back(owner[position]);
      if (std::ranges::count(best.owners, owners) == 0) best.owners.push_back(std::move(owners));
    };
    for (const GridWalk& walk : walks_through(traffic, region)) {
      consider(walk, RunPacker(walk.band_end, capacities).pack(Packing::largest_first));
      for (const Packing packing : {Packing::aligned_stretches, Packing::whole_runs}) {
        consider(walk, RunPacker(walk.band_end, capacities).pack(packing));
        consider(walk, RunPacker(walk.line_end, capacities).pack(packing));
      }
    }
    for (const std::size_t position : region) owner[position] = no_index;
    return best;
  }

  // Stops counting once it is over `limit`.
  std::int64_t cut_inside(const GridRegion& region, std::int64_t limit) const {
    std::int64_t cut = 0;
    for (const std::size_t position : region) {
      for (const TrafficLink& link : traffic.links[position]) {
        const std::size_t other = owner[link.peer];
        if (other != no_index && other > owner[position]) cut += link.weight;
      }
      if (cut > limit) break;
    }
    return cut;
  }
};

}  // namespace

HostIds divide_top_down(const HostTree& tree, const Traffic& traffic) {
  const GridRegion grid = numbers_below(traffic.size());
  // Following up a tie multiplies the work, which only a small job can afford.
  const std::size_t tries = std::clamp<std::size_t>(4096 / tree.size(), 1, 8);
  const SettledRegion settled = GridDivider{tree, traffic}.settle(grid, 0, 0, tree.size(), tries);
  HostIds order(traffic.size());
  for (const auto& [position, host] : settled.seats) order[position] = host;
  return order;
}

}  // namespace shakedown::topology
