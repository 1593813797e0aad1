#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "topology/host_tree.h"
#include "topology/traffic.h"

// The steps of the optimiser. Each needs at least as many hosts as there are positions.
namespace shakedown::topology {

// Divides the grid among the top nodes in the best of many regular ways, then each share among
// that node's children, and so on down.
HostIds divide_top_down(const HostTree& tree, const Traffic& traffic);

// Swaps hosts, with each other and with spares, for as long as a fixed budget lasts. Of two orders
// that cost the same it prefers the one where more hosts have a spare nearby.
HostIds improve_by_swaps(const HostTree& tree, const Traffic& traffic, const HostIds& order);

// Replaces `order` with any better one that it finds. True if it tried them all.
bool search_every_order(const HostTree& tree, const Traffic& traffic, HostIds& order);

// For each layer, bytes that every order sends across it. Empty unless the grid is plain.
std::vector<double> least_bytes_crossing(const HostTree& tree, const Traffic& traffic,
                                         double dp_bytes, double pp_bytes);

// A path through some positions of the grid, on which any stretch is a compact patch.
struct GridWalk {
  std::vector<std::size_t> positions;
  // For each step, where its run ends. The walk is offered with long runs and with short ones.
  std::vector<std::size_t> band_end;
  std::vector<std::size_t> line_end;
};

// Cuts the region into bands of rows, or of columns, and snakes along each band. There is a walk
// for each of several band widths; the first goes ring by ring.
std::vector<GridWalk> walks_through(const Traffic& traffic, const std::vector<std::size_t>& region);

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
inline constexpr std::array all_packings = {Packing::largest_first, Packing::aligned_stretches,
                                            Packing::whole_runs};

// The index into `capacities` for each position. `run_end[i]` is where the run that holds
// position i ends.
std::vector<std::size_t> pack_positions(const std::vector<std::size_t>& run_end,
                                        const std::vector<std::size_t>& capacities,
                                        Packing packing);

}  // namespace shakedown::topology
