#pragma once

#include <algorithm>
#include <string>

#include "stages/net/run.h"

namespace shakedown::net {

// The first half is in zone a.
inline Hosts hosts_in_two_zones(std::size_t count) {
  Hosts hosts;
  for (std::size_t i = 0; i < count; ++i) {
    hosts.push_back({"h" + std::to_string(i), 1, i < count / 2 ? "a" : "b"});
  }
  return hosts;
}

// Host links of 10 Gbit/s and 50 us, and one uplink of 1 Gbit/s and 2 ms. From the last host to the
// one before it, a round trip takes 9 ms.
class SimulatedNetwork final : public Prober {
 public:
  explicit SimulatedNetwork(std::size_t hosts) : hosts_(hosts) {}

  Seconds now() const override { return now_; }

  void run(const NetSteps& steps, const Take& take) override {
    for (const NetStep& step : steps) {
      const std::vector<Direction>& directions = step.batch.directions;
      const auto outbound = std::ranges::count_if(directions, [&](const Direction& direction) {
        return crosses(direction) && direction.from < direction.to;
      });
      const double share_of_uplink = 1e9 / std::max(static_cast<double>(outbound), 1.0);
      for (const Direction& direction : directions) {
        take(step, direction, outcome(step.batch.spec, direction, share_of_uplink));
      }
    }
    now_ += least_time_of(steps);
  }

 private:
  bool crosses(const Direction& direction) const {
    return (direction.from < hosts_ / 2) != (direction.to < hosts_ / 2);
  }

  ProbeOutcome outcome(const ProbeSpec& spec, const Direction& direction, double uplink) const {
    ProbeOutcome outcome;
    if (spec.streams > 0) {
      outcome.throughput = {.bits_per_s = {crosses(direction) ? uplink : 10e9},
                            .duration_s = spec.duration_s};
    }
    if (spec.message_bytes == 0) return outcome;
    const bool is_bad = direction.from == hosts_ - 1 && direction.to == hosts_ - 2;
    const std::uint64_t usual_ns = crosses(direction) ? 2'000'000 : 50'000;
    const std::uint64_t ns = is_bad ? 9'000'000 : usual_ns + (direction.from ^ direction.to) % 16;
    const double us = static_cast<double>(ns) / 1e3;
    outcome.round_trips = {.us = {.min = us, .median = us, .max = us, .samples = 500}};
    if (direction.wants_samples) {
      Histogram samples;
      samples.add(ns, 500);
      outcome.samples = {samples, samples, samples, {500, 500, 500}};
    }
    return outcome;
  }

  std::size_t hosts_;
  Seconds now_{0};
};

struct SimulatedNet {
  NetResult result;
  NetCoverage coverage;
  Seconds taken;
};

inline SimulatedNet simulate_net(std::size_t count, const NetOptions& options,
                                 bool one_machine = false) {
  const Hosts hosts = hosts_in_two_zones(count);
  SimulatedNetwork network(count);
  NetResult result = run_net_plan(hosts, NetPlan(hosts, options, one_machine), network, [] {});
  const NetCoverage coverage = result.coverage.value_or(NetCoverage{});
  return {std::move(result), coverage, network.now()};
}

}  // namespace shakedown::net
