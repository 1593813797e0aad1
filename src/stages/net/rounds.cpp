#include "stages/net/rounds.h"

#include <algorithm>
#include <numeric>

namespace shakedown::net {
namespace {

constexpr std::size_t most_pairs_without_a_zone = 3;

using HostPlaces = std::vector<std::uint32_t>;

// The last group, which may be empty, is of the hosts that have no zone.
std::vector<HostPlaces> host_places_by_zone(const Hosts& hosts) {
  const std::vector<std::string> zones = zones_of(hosts);
  std::vector<HostPlaces> groups(zones.size() + 1);
  for (std::uint32_t place = 0; place < hosts.size(); ++place) {
    const auto zone = std::ranges::find(zones, hosts[place].zone.value_or(""));
    groups[static_cast<std::size_t>(zone - zones.begin())].push_back(place);
  }
  return groups;
}

// Steps of the golden section leave no large gap, wherever they stop.
std::size_t stride_round(std::size_t circle) {
  auto stride = static_cast<std::size_t>(static_cast<double>(circle) * 0.382) + 1;
  while (std::gcd(stride, circle) != 1) ++stride;
  return stride;
}

}  // namespace

RoundRobin::RoundRobin(const Hosts& hosts)
    : circle_((std::max<std::size_t>(hosts.size(), 1) - 1) | 1U), stride_(stride_round(circle_)) {
  for (const HostPlaces& zone : host_places_by_zone(hosts)) {
    seats_.insert(seats_.end(), zone.begin(), zone.end());
  }
}

// Two seats meet in the round whose number is their sum.
Pairs RoundRobin::round(int number) const {
  const std::size_t sum = static_cast<std::size_t>(number) * stride_ % circle_;
  Pairs pairs;
  pairs.reserve(pairs_in_a_round());
  for (std::size_t seat = 0; seat < circle_; ++seat) {
    std::size_t other = seat <= sum ? sum - seat : sum + circle_ - seat;
    if (other == seat) other = circle_;
    if (seat < other && other < seats_.size()) pairs.push_back({seats_[seat], seats_[other]});
  }
  return pairs;
}

Pairs reference_pairs(const Hosts& hosts) {
  std::vector<HostPlaces> zones = host_places_by_zone(hosts);
  HostPlaces others = std::move(zones.back());
  zones.pop_back();
  Pairs pairs;
  for (const HostPlaces& zone : zones) {
    if (zone.size() > 1) pairs.push_back({zone[0], zone[1]});
  }
  for (std::size_t i = 0; i < zones.size(); ++i) {
    for (std::size_t j = i + 1; j < zones.size(); ++j) pairs.push_back({zones[i][0], zones[j][0]});
  }
  const std::uint32_t anchor = zones.empty() ? 0 : zones[0][0];
  std::erase(others, anchor);
  // From the first to the last: hosts far apart in the file are often so in the network.
  const std::size_t count = std::min(others.size(), most_pairs_without_a_zone);
  for (std::size_t i = 0; i < count; ++i) {
    pairs.push_back({anchor, others[i == 0 ? 0 : i * (others.size() - 1) / (count - 1)]});
  }
  return pairs;
}

Pairs disjoint_zone_pairs(const Hosts& hosts) {
  std::vector<HostPlaces> unused = host_places_by_zone(hosts);
  Pairs pairs;
  const auto take_first = [](HostPlaces& zone) {
    const std::uint32_t first = zone.front();
    zone.erase(zone.begin());
    return first;
  };
  for (std::size_t i = 0; i < unused.size(); ++i) {
    for (std::size_t j = i + 1; j < unused.size(); ++j) {
      if (unused[i].empty() || unused[j].empty()) continue;
      pairs.push_back({take_first(unused[i]), take_first(unused[j])});
    }
  }
  for (const HostPlaces& zone : unused) {
    if (zone.size() > 1) pairs.push_back({zone[0], zone[1]});
  }
  return pairs;
}

Pairs reversed(Pairs pairs) {
  for (Direction& pair : pairs) std::swap(pair.from, pair.to);
  return pairs;
}

Pairs both_ways(const Pairs& pairs) {
  Pairs directions;
  directions.reserve(2 * pairs.size());
  for (const Direction& pair : pairs) {
    directions.push_back(pair);
    directions.push_back({pair.to, pair.from});
  }
  return directions;
}

}  // namespace shakedown::net
