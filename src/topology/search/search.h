#pragma once

#include "topology/traffic.h"

// The steps of the optimiser. Each needs a host for every position, and the searches need a layer.
namespace shakedown::topology {

// Divides the grid among the top nodes in the best of many regular ways, then each share among
// that node's children, and so on down.
HostIds divide_top_down(const HostTree& tree, const Traffic& traffic);

// Swaps hosts, with each other and with spares, for as long as a fixed budget lasts. Of two orders
// that cost the same it prefers the one where more hosts have a spare nearby.
HostIds improve_by_swaps(const HostTree& tree, const Traffic& traffic, const HostIds& order);

// Replaces `order` with any better one that it finds. True if it tried them all.
bool search_every_order(const HostTree& tree, const Traffic& traffic, HostIds& order);

// For each layer, bytes that every order sends across it. Nothing unless the grid is plain.
std::optional<std::vector<double>> least_bytes_crossing(const HostTree& tree,
                                                        const Traffic& traffic, const Plan& plan);

}  // namespace shakedown::topology
