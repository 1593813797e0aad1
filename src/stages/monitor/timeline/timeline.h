#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "records/evidence.h"
#include "records/signals.h"
#include "stages/monitor/timeline/coincidence.h"

namespace shakedown::monitor {

// A record after the warm-up, in seconds from the start of its run's monitor log.
struct TimedStep {
  std::int64_t step = 0;
  double from_s = 0;
  double to_s = 0;
  // With any long pause before it, which a framework's own timer may leave out.
  double time_s = 0;
  bool is_slow = false;
};

// Empty unless the log is of a run that counts, and the times of its steps are known.
std::vector<TimedStep> timed_steps(const Evidence& evidence, const MonitorLog& log);

// A signal, and the path of a probe.
using SignalKey = std::pair<Signal, std::optional<std::string>>;

// A signal over a stretch of its log.
struct SignalLevel {
  double mean = 0;
  // The worst host's, averaged over the stretch, and at its worst.
  double worst = 0;
  double peak = 0;
  // At the peak; -1 where none stands out.
  int host = -1;
};

// Unknown unless the signal is known for more than the share `least_known` of the stretch.
std::optional<SignalLevel> level_during(const SignalSeries& series, double bin_s, double from_s,
                                        double to_s, double least_known);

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
