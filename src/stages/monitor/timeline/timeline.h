#pragma once

#include "stages/monitor/timeline/coincidence.h"

namespace shakedown::monitor {

struct SignalSummary {
  std::string signal;
  std::optional<std::string> path;
  std::string unit;
  // Over the time and the hosts.
  double mean = 0;
  double worst = 0;
  std::optional<std::string> worst_host;
  // Of a counter, over all hosts. Unknown if one host's is.
  std::optional<double> total;
};
SHAKEDOWN_FIELDS(SignalSummary, signal, path, unit, mean, worst, worst_host, total)

// A monitor log without its series.
struct StageSummary {
  std::string stage;
  std::optional<std::string> placement;
  std::optional<int> repetition;
  double started_at_s = 0;
  double duration_s = 0;
  std::vector<std::string> silent_hosts;
  std::optional<ClockCorrection> clocks;
  std::uint64_t counter_resets = 0;
  std::vector<SignalSummary> signals;
  std::vector<BackgroundRoundTrips> round_trips;
  std::optional<PowerSwing> power;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(StageSummary, stage, placement, repetition, started_at_s, duration_s, silent_hosts,
                 clocks, counter_resets, signals, round_trips, power, warnings)

struct PilotTimeline {
  // One for each of the evidence's logs.
  std::vector<StageSummary> stages;
  std::vector<SlowSteps> slow_steps;
  // The largest in any run of the job.
  std::optional<PowerSwing> power_swing;
};
SHAKEDOWN_FIELDS(PilotTimeline, stages, slow_steps, power_swing)

// Nothing where no monitor ran.
std::optional<PilotTimeline> timeline_of(const Evidence& evidence);

}  // namespace shakedown::monitor
