#include "stages/net/plan.h"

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

// A pair inside each zone and one for every two zones. A few of the hosts that have no zone are
// paired with the first host.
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

// A pair for every two zones, then one inside each, as far as that uses no host twice.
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

Pairs both_ways(const Pairs& pairs) {
  Pairs directions;

  for (const Direction& pair : pairs)
    directions.insert(directions.end(), {pair, {pair.to, pair.from}});
  return directions;
}

// AWS gives 5 minutes as the least that its credits typically last.
constexpr Seconds default_sustain{600};
// Shorter turns are too rough.
constexpr Seconds shortest_stream_turn{0.3};
constexpr Seconds shortest_round_trip_turn{0.05};
// For the orders and answers around a batch.
constexpr Seconds batch_overhead{0.02};
constexpr int most_streams_for_ranks = 128;
// About 2,000 packets a second.
constexpr double fastest_paced_bits_per_s = 20e6;
constexpr double paced_bits_per_s_on_an_unknown_link = 2e6;

void add_in_turns(NetSteps& steps, Figure figure, const ProbeSpec& spec, const Pairs& pairs) {
  for (const Direction& direction : both_ways(pairs))
    steps.push_back({figure, {spec, {direction}}});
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

Seconds least_time_of(const NetSteps& steps) {
  Seconds time{0};
  for (const NetStep& step : steps) {
    time += least_time_of(step.batch.spec) + batch_overhead;
    if (step.batch.spec.streams > 0 && step.batch.directions.size() > 1) time += overlap_of_streams;
  }
  return time;
}

NetPlan::NetPlan(const Hosts& hosts, NetOptions options, bool share_a_machine)
    : options_(std::move(options)),
      share_a_machine_(share_a_machine),
      round_robin_(hosts),
      references_(reference_pairs(hosts)),
      sustained_pairs_(disjoint_zone_pairs(hosts)),
      budget_(options_.budget.value_or(default_net_budget)) {
  for (const Host& host : hosts) most_slots_ = std::max(most_slots_, host.slots);
  if (!options_.sustain && !share_a_machine && options_.throughput) {
    options_.sustain = std::min(default_sustain, budget_ / 2);
  }
  round_time_ = std::max(least_time_of(round(0, 0)), batch_overhead);
  // Where not every round fits, rounds get half of the time, and pairs alone what they leave.
  const Seconds left = budget_ - time_outside_rounds();
  const auto pairs = static_cast<double>(round_robin_.pairs_in_a_round());
  const Seconds alone = std::min(pairs * time_of_a_pair_alone(), round_time_);
  const double most = std::min(round_robin_.rounds(), options_.most_rounds.value_or(1 << 30));
  // An odd host out gets its turn in the second round.
  const double least = std::min(hosts.size() % 2 == 0 ? 1.0 : 2.0, most);
  rounds_ = static_cast<int>(std::clamp(left / (round_time_ + alone), least, most));
  if (round_time_ * allowance_for_a_round * most <= left) rounds_ = static_cast<int>(most);
}

ProbeSpec NetPlan::streams_for(Seconds time) const {
  return {.streams = options_.streams, .duration_s = time.count()};
}

ProbeSpec NetPlan::idle_turn() const {
  const Seconds all = options_.duration;
  const Seconds share = all / static_cast<double>(round_robin_.pairs_in_a_round());
  const Seconds turn = std::max(share, std::min(all, shortest_round_trip_turn));
  return {.message_bytes = small_message_bytes,
          .duration_s = (share_a_machine_ ? turn : all).count(),
          .longest_s = all.count()};
}

ProbeSpec NetPlan::alone_turn() const {
  const Seconds share = options_.duration / static_cast<double>(round_robin_.pairs_in_a_round());
  return streams_for(std::max(share, std::min(options_.duration, shortest_stream_turn)));
}

// Idle round trips come first, before any queue has been filled.
NetSteps NetPlan::opening() const {
  NetSteps steps;
  if (options_.rtt) add_in_turns(steps, Figure::idle, idle_turn(), references_);
  for (const Bytes size : options_.large ? options_.large_sizes : std::vector<Bytes>{}) {
    ProbeSpec spec = idle_turn();
    spec.message_bytes = size.count;
    spec.longest_s = 0;
    add_in_turns(steps, Figure::large, spec, references_);
  }
  const ProbeSpec streams = streams_for(options_.duration);
  if (options_.throughput) add_in_turns(steps, Figure::alone, streams, references_);
  for (const Direction& pair : options_.duplex ? references_ : Pairs{}) {
    steps.push_back({Figure::duplex, {streams, both_ways({pair})}});
  }
  return steps;
}

NetSteps NetPlan::loss(const Direction& pair, std::optional<double> bits_per_s) const {
  if (!options_.loss || options_.over_mpi) return {};
  // At least a packet a second, or the receiver would give up.
  const double rate = bits_per_s ? std::clamp(*bits_per_s / 4, 1e4, fastest_paced_bits_per_s)
                                 : paced_bits_per_s_on_an_unknown_link;
  const ProbeSpec spec{
      .streams = 1, .offered_bits_per_s = rate, .duration_s = options_.duration.count()};
  return {{Figure::paced, {spec, both_ways({pair})}}};
}

NetSteps NetPlan::round(int number, std::size_t most_alone) const {
  const Pairs all = round_robin_.round(number);
  Pairs fresh = all;
  std::erase_if(fresh, [&](const Direction& pair) {
    return std::ranges::any_of(references_, [&](const Direction& known) {
      return std::minmax(known.from, known.to) == std::minmax(pair.from, pair.to);
    });
  });
  NetSteps steps;
  if (options_.rtt && share_a_machine_) {
    add_in_turns(steps, Figure::idle, idle_turn(), fresh);
  } else if (options_.rtt && !fresh.empty()) {
    steps.assign(2, {Figure::idle, {idle_turn(), fresh}});
    for (Direction& back : steps[1].batch.directions) std::swap(back.from, back.to);
  }
  fresh.resize(std::min(fresh.size(), most_alone));
  if (options_.throughput) add_in_turns(steps, Figure::alone, alone_turn(), fresh);
  if (!options_.throughput && !options_.loaded) return steps;
  ProbeSpec load = streams_for(options_.duration);
  load.streams = std::max(load.streams, std::min(most_slots_, most_streams_for_ranks));
  if (options_.loaded) load.message_bytes = small_message_bytes;
  const Figure with_loaded = options_.throughput ? Figure::shared_and_loaded : Figure::loaded;
  steps.push_back({options_.loaded ? with_loaded : Figure::shared, {load, both_ways(all)}});
  return steps;
}

// Last, so that it spends no credits that the other figures would miss.
NetSteps NetPlan::closing() const {
  const Seconds time = options_.sustain.value_or(Seconds{0});
  if (time == Seconds{0}) return {};
  return {{Figure::sustained, {streams_for(time), both_ways(sustained_pairs_)}}};
}

Seconds NetPlan::time_of_a_pair_alone() const {
  return options_.throughput ? 2 * (least_time_of(alone_turn()) + batch_overhead) : Seconds{0};
}

std::size_t NetPlan::pairs_alone_in(Seconds spare) const {
  if (!options_.throughput || spare <= Seconds{0}) return 0;
  return static_cast<std::size_t>(spare / time_of_a_pair_alone());
}

Seconds NetPlan::time_outside_rounds() const {
  return least_time_of(opening()) + least_time_of(closing()) +
         least_time_of(loss({}, std::nullopt)) * static_cast<double>(references_.size());
}

Seconds NetPlan::expected_time() const {
  const Seconds without_alone = time_outside_rounds() + round_time_ * rounds_;
  const std::size_t pairs = static_cast<std::size_t>(rounds_) * round_robin_.pairs_in_a_round();
  const std::size_t alone = std::min(pairs - std::min(pairs, references_.size()),
                                     pairs_alone_in(budget_ - without_alone));
  return without_alone + time_of_a_pair_alone() * static_cast<double>(alone);
}

}  // namespace shakedown::net
