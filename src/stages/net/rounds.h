#pragma once

#include <cstdint>
#include <vector>

#include "core/host.h"
#include "records/probe.h"

// Which hosts meet when. Each pair is listed in one direction.
namespace shakedown::net {

using Pairs = std::vector<Direction>;

// Every two hosts meet in exactly one round, and a host has one partner a round at most. The first
// round joins the hosts that lie furthest apart, and any first few are spread over the rest.
class RoundRobin {
 public:
  explicit RoundRobin(const Hosts& hosts);

  int rounds() const { return static_cast<int>(circle_); }
  std::size_t pairs_in_a_round() const { return seats_.size() / 2; }
  Pairs round(int number) const;

 private:
  // Hosts, zone by zone.
  std::vector<std::uint32_t> seats_;
  // Odd. With an even number of hosts, the last sits outside it.
  std::size_t circle_;
  std::size_t stride_;
};

// A pair inside each zone and one for every two zones. A few of the hosts that have no zone are
// paired with the first host.
Pairs reference_pairs(const Hosts& hosts);

// A pair for every two zones, then one inside each, as far as that uses no host twice.
Pairs disjoint_zone_pairs(const Hosts& hosts);

Pairs reversed(Pairs pairs);
Pairs both_ways(const Pairs& pairs);

}  // namespace shakedown::net
