#pragma once

#include <optional>
#include <vector>

#include "records/drill.h"

namespace shakedown::verdict {

// A line of the job's step log, as a drill saw it.
struct SeenStep {
  // In seconds after the fault, like all times here.
  double at_s = 0;
  std::int64_t step = 0;
  // How many steps the line covers, and the time of each.
  std::int64_t steps = 1;
  double step_time_s = 0;
  // By the job's own clock, where it prints one.
  std::optional<double> timestamp_s;
};

// What happened around a drill's fault, on one clock.
struct DrillTimeline {
  // From the end of the warm-up to the job's failure, and from its last start on.
  std::vector<SeenStep> before;
  std::vector<SeenStep> after;
  // All three are unknown for a job that recovers by itself.
  std::optional<double> detected_s;
  std::optional<double> torn_down_s;
  // When the job was started with another host. Unknown for a restart in place.
  std::optional<double> replaced_s;
  // Inflicting the fault took this long, in which no step was read.
  double landed_s = 0;
};

// When throughput counts as useful again.
struct UsefulRule {
  std::int64_t steady_steps = 5;
  double share = 0.9;
};

// For a job that recovers by itself: moves the steps that were under way at the fault, or whose
// lines came late, from `after` to `before`.
void split_at_own_restart(DrillTimeline& timeline);

// Between `before` and `after` the steps go back, or pause for longer than they ever did.
bool shows_a_restart(const DrillTimeline& timeline);

// The first step of `after` that is new work, and from which on the job keeps its former pace.
std::optional<std::size_t> first_useful_step(const DrillTimeline& timeline, const UsefulRule& rule);

// Fills in each phase and count of steps that the timeline reaches.
void time_phases(const DrillTimeline& timeline, const UsefulRule& rule, DrillResult& result);

}  // namespace shakedown::verdict
