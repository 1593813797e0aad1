#pragma once

#include <optional>
#include <string_view>

#include "records/step_log.h"
#include "supervise/state.h"

namespace shakedown::supervise {

// The first step of the NaN losses with which the log ends, if they have lasted: the weights are
// then spoiled, and each further checkpoint may push out a sound one.
std::optional<std::int64_t> lasting_nan_since(const StepLog& log, const Attempt& attempt);

// The same for Hugging Face's Trainer, which tells of its steps one by one, and of its loss only
// now and then.
class TrainersLoss {
 public:
  std::optional<std::int64_t> lasting_nan_since(std::string_view line, std::int64_t last_step);

 private:
  // Where it stood when the loss was last sound.
  std::optional<std::int64_t> sound_step_;
  // And when the gradient was too: a NaN that began between two lines leaves a finite mean.
  std::int64_t clean_step_ = 0;
  bool was_nan_ = false;
};

// The `ended` event of a job that was stopped for that.
JournalEvent diverged_event(const State& state);

}  // namespace shakedown::supervise
