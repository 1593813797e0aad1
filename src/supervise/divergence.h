#pragma once

#include <optional>

#include "records/step_log.h"
#include "supervise/state.h"

namespace shakedown::supervise {

// The first step of the NaN losses with which the log ends, if they have lasted: the weights are
// then spoiled, and each further checkpoint may push out a sound one.
std::optional<std::int64_t> lasting_nan_since(const StepLog& log, const Attempt& attempt);

// The `ended` event of a job that was stopped for that.
JournalEvent diverged_event(const State& state);

}  // namespace shakedown::supervise
