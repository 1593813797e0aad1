#pragma once

#include "checkpoints/copier.h"
#include "checkpoints/deadline.h"
#include "checkpoints/interval.h"

namespace shakedown::checkpoints {

// How things stand once the job is gone.
struct CheckpointAccount {
  std::optional<Checkpoint> newest;
  // What the job would resume from, oldest first.
  CheckpointList needed;
  int written = 0;
  std::optional<IntervalAdvice> advice;
  std::optional<CopyStatus> copies;
  std::optional<Reclaiming> reclaiming;
  bool interrupted = false;
  // The job has made a step, or may have.
  bool has_worked = false;
  // The deadline ended the job.
  bool closed = false;
  // It made steps that the deadline's checkpoint should hold, and none came.
  bool last_is_missing = false;
  double now_s = 0;
};

CheckpointOutcome outcome_of(const CheckpointAccount& account, const CheckpointOptions& options);

}  // namespace shakedown::checkpoints
