#pragma once

#include "topology/traffic.h"

namespace shakedown::topology {

struct Arrangement {
  HostIds order;
  // Every other order was ruled out.
  bool proven = false;
};

// The best order found among `pool`, which is in rising order. Empty if the pool is too small.
Arrangement arrange(const HostTree& tree, const HostIds& pool, const Plan& plan);

// Fills the positions of `order` that hold no_index, and keeps the others unless their tensor
// group can no longer be completed inside its fast domain.
HostIds fill_vacancies(const HostTree& tree, const Traffic& traffic, const Plan& plan,
                       HostIds order);

// The hosts outside `order`, those nearest to a host in it first.
HostIds spares_of(const HostTree& tree, const HostIds& order);

// The first hosts, as the topology listed them and as a plain sort has them.
HostIds given_order(const HostTree& tree, std::size_t hosts);
HostIds sorted_order(const HostTree& tree, std::size_t hosts);

}  // namespace shakedown::topology
