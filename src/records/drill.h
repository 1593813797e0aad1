#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// `not_run` says nothing about the placement: the fault was never inflicted, or never seen out.
SHAKEDOWN_ENUM(DrillOutcome, not_run, recovered, failed)

// A figure that a drill leaves unknown.
struct DrillGap {
  std::string what;
  std::string why;
};
SHAKEDOWN_FIELDS(DrillGap, what, why)

struct DrillStep {
  // When its line came, in seconds after the fault; negative before it.
  double at_s = 0;
  std::int64_t step = 0;
  std::optional<double> step_time_s;
};
SHAKEDOWN_FIELDS(DrillStep, at_s, step, step_time_s)

// One worker was ended on purpose, and the recovery timed.
struct DrillResult {
  std::string placement;
  DrillOutcome outcome = DrillOutcome::not_run;
  // Why it failed, or did not run.
  std::optional<std::string> why;
  std::optional<std::string> host;
  // "kill", "freeze" or "terminate".
  std::string fault;
  // "supervisor", or "job" where it recovers by its own means.
  std::string recovered_by;
  // By the wall clock.
  std::optional<double> fault_at_s;

  // The five phases follow one another, so those that are known add up to the total.
  std::optional<double> detect_s;
  std::optional<double> teardown_s;
  std::optional<double> replace_s;
  std::optional<double> restore_s;
  std::optional<double> recover_s;
  std::optional<double> total_s;
  // The part of replace_s that went into preparing the new host, such as pulling an image.
  std::optional<double> prepare_s;

  std::optional<std::int64_t> last_step;
  std::optional<std::int64_t> first_step_after;
  std::optional<std::int64_t> lost_steps;
  // False where the job began again from its first step.
  std::optional<bool> resumed_from_checkpoint;
  // The median before the fault, and once recovered.
  std::optional<double> step_before_s;
  std::optional<double> step_after_s;
  // Between the last step before the fault and the first after it, by the job's own timestamps.
  std::optional<double> job_log_gap_s;

  std::optional<std::string> required_zone;
  std::optional<std::string> replacement;
  std::optional<bool> replacement_in_zone;
  std::optional<int> world_size_before;
  std::optional<int> world_size_after;
  std::optional<bool> resumes_at_another_world_size;

  std::vector<DrillGap> not_measured;
  std::vector<std::string> warnings;
  std::vector<DrillStep> steps;
  // The folder, within the run directory, of the job's output and the supervisor's journal.
  std::optional<std::string> output;
};
SHAKEDOWN_FIELDS(DrillResult, placement, outcome, why, host, fault, recovered_by, fault_at_s,
                 detect_s, teardown_s, replace_s, restore_s, recover_s, total_s, prepare_s,
                 last_step, first_step_after, lost_steps, resumed_from_checkpoint, step_before_s,
                 step_after_s, job_log_gap_s, required_zone, replacement, replacement_in_zone,
                 world_size_before, world_size_after, resumes_at_another_world_size, not_measured,
                 warnings, steps, output)

}  // namespace shakedown
