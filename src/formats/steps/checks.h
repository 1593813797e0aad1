#pragma once

#include <string_view>

#include "records/step_log.h"

namespace shakedown::formats {

bool has_timed_step(const StepLog& log);
// Most records leave out the steps between them.
bool skips_steps(const StepLog& log);
// Most records are the mean of several steps.
bool averages_steps(const StepLog& log);
// The step times come from a clock too coarse to show how they vary.
bool has_coarse_times(const StepLog& log);

// Where a log has the samples of each step and they never change, they are its global batch.
void infer_global_batch(StepLog& log);
// Draws the conclusions that need the whole log, with a warning for each.
void check_whole_log(StepLog& log);

// A line without a line end has as much in it as `whole_line`, an earlier one of its kind.
bool looks_whole(std::string_view line, std::string_view whole_line);

}  // namespace shakedown::formats
