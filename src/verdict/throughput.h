#pragma once

#include <optional>
#include <vector>

#include "verdict/findings.h"
#include "verdict/stretch.h"

// The two halves of a throughput: useful work, and the time that it took.
namespace shakedown::verdict {

// What a stretch achieved: its successful steps, each counted once.
struct Work {
  double steps = 0;
  std::optional<double> samples;
  std::optional<double> tokens;
};

// `by_wall_time` adds the steps that ran between two records without being logged, since the
// clock holds their time. `infer_tokens` takes tokens as samples times the sequence length.
Work useful_work(const Stretch& stretch, bool by_wall_time, bool infer_tokens);

// How long a stretch took, by both accounts.
struct Timing {
  double step_times_s = 0;
  // Unknown without a clock, and in a log that only samples its steps.
  std::optional<double> wall_s;
  // How far off wall_s can be, from whole-second stamps or from lines that came in bursts.
  double uncertainty_s = 0;
  bool clock_fell_back = false;
};

Timing timing_of(const Stretch& stretch);

// Whether the runs are timed by their clocks. They all are, or none is: one run's wall time over
// another's step times would be no ratio at all. `timings` has one entry for each stretch.
bool choose_wall_time(const std::vector<Stretch>& stretches, const std::vector<Timing>& timings,
                      const Policy& policy, Findings& findings);

}  // namespace shakedown::verdict
