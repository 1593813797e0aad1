#pragma once

#include <cstdint>
#include <vector>

#include "topology/host_tree.h"
#include "topology/place.h"

namespace shakedown::topology {

// How far apart in rank two neighbours along `dimension` are. Experts add no ranks.
std::int64_t stride_of(const Plan& plan, Dimension dimension);
// Expert layers lay a stage's ranks out afresh, with no context dimension, and with no tensor
// dimension either where the experts need those ranks too.
std::int64_t expert_stride_of(Plan plan);

// The length of the runs of positions that hold whole tensor groups, and so must each lie in one
// fast domain. It is 1 where every tensor group fits a host.
std::size_t hosts_per_bundle(const Plan& plan);

// The hosts of each fast domain. A host that shares none is a domain of its own.
std::vector<HostIds> fast_domains_of(const HostTree& tree);

// Fills in the open sizes for the usable hosts, or refuses with the nearest plan that fits.
Plan resolve_sizes(const HostTree& usable, const PlaceRequest& request);

}  // namespace shakedown::topology
