#pragma once

#include <cstdint>
#include <vector>

#include "core/host.h"
#include "records/probe.h"
#include "stages/net/options.h"

namespace shakedown::net {

// Each pair is listed in one direction.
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

// What a batch of probes is for.
enum class Figure {
  idle,
  alone,
  shared,
  loaded,
  shared_and_loaded,
  large,
  duplex,
  paced,
  sustained
};

struct NetStep {
  Figure figure;
  ProbeBatch batch;
};
using NetSteps = std::vector<NetStep>;

// The plan's times are the least, and a round matters more than a pair alone.
constexpr double allowance_for_a_round = 1.25;

Seconds least_time_of(const NetSteps& steps);

// What to measure, and how much of it fits the budget.
class NetPlan {
 public:
  // Hosts that share a machine share its processors too, so their idle round trips take turns.
  NetPlan(const Hosts& hosts, NetOptions options, bool share_a_machine);

  const RoundRobin& round_robin() const { return round_robin_; }
  const Pairs& references() const { return references_; }
  Seconds budget() const { return budget_; }
  // Those that fit, and enough for every host to take part.
  int rounds() const { return rounds_; }

  // Each reference pair alone, for the whole duration.
  NetSteps opening() const;
  // Of a reference pair whose slower direction carries this much alone.
  NetSteps loss(const Direction& pair, std::optional<double> bits_per_s) const;
  // Up to `most_alone` of its pairs also have their throughput measured alone.
  NetSteps round(int number, std::size_t most_alone) const;
  NetSteps closing() const;

  // How many more pairs can be measured alone in `spare`.
  std::size_t pairs_alone_in(Seconds spare) const;
  // Without pairs alone.
  Seconds round_time() const { return round_time_; }
  Seconds expected_time() const;

 private:
  ProbeSpec idle_turn() const;
  ProbeSpec alone_turn() const;
  ProbeSpec streams_for(Seconds time) const;
  Seconds time_outside_rounds() const;
  Seconds time_of_a_pair_alone() const;

  NetOptions options_;
  bool share_a_machine_;
  RoundRobin round_robin_;
  Pairs references_;
  Pairs sustained_pairs_;
  int most_slots_ = 1;
  Seconds budget_;
  Seconds round_time_{0};
  int rounds_ = 1;
};

}  // namespace shakedown::net
