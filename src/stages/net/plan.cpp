#include "stages/net/plan.h"

#include <algorithm>

namespace shakedown::net {
namespace {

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

void NetPlan::add_idle_steps(const Pairs& pairs, NetSteps& steps) const {
  if (share_a_machine_) return add_in_turns(steps, Figure::idle, idle_turn(), pairs);
  if (pairs.empty()) return;
  steps.push_back({Figure::idle, {idle_turn(), pairs}});
  steps.push_back({Figure::idle, {idle_turn(), reversed(pairs)}});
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
  if (options_.rtt) add_idle_steps(fresh, steps);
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
