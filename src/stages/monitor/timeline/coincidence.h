#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/evidence.h"

namespace shakedown::monitor {

// The chance, in a whole pilot, of naming any signal that has nothing to do with the slow steps.
constexpr double coincidence_false_alarms = 0.01;

struct StepMention {
  int repetition = 1;
  std::int64_t step = 0;
  double time_s = 0;
};
SHAKEDOWN_FIELDS(StepMention, repetition, step, time_s)

struct Coincidence {
  std::string signal;
  std::optional<std::string> path;
  std::string unit;
  // The worst host's means.
  double in_slow_steps = 0;
  double in_other_steps = 0;
  // Adjusted for all the signals that were tested.
  double p_value = 1;
  // The slow steps in which it was worse than in 90% of the others, and the slowest of them.
  std::size_t step_count = 0;
  std::vector<StepMention> steps;
  // Where one host was the worst in most of them.
  std::optional<std::string> host;
};
SHAKEDOWN_FIELDS(Coincidence, signal, path, unit, in_slow_steps, in_other_steps, p_value,
                 step_count, steps, host)

// unknown: the steps' times or the signals are missing. too_few: no match, however good, could have
// been told from chance.
SHAKEDOWN_ENUM(SlowStepsState, unknown, none, coincide, unexplained, too_few)

// Of one placement, over its runs.
struct SlowSteps {
  std::string placement;
  SlowStepsState state = SlowStepsState::unknown;
  std::size_t timed_records = 0;
  std::optional<std::size_t> slow_records;
  std::vector<StepMention> slowest;
  std::size_t signals_tested = 0;
  std::vector<Coincidence> coincidences;
};
SHAKEDOWN_FIELDS(SlowSteps, placement, state, timed_records, slow_records, slowest, signals_tested,
                 coincidences)

// One for each placement that has a run.
std::vector<SlowSteps> explain_slow_steps(const Evidence& evidence);

}  // namespace shakedown::monitor
