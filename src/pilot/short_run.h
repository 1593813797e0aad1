#pragma once

#include <optional>
#include <string>

#include "pilot/stage.h"

namespace shakedown::pilot {

// The steps of the run that shows the job's sizes before the sweep. Nothing where there is none.
std::optional<int> short_run_steps(const Recipe& recipe, Backend backend);

// Runs the job for so many steps on the first side. It counts for nothing in the verdict.
JobCalls calls_in_short_run(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory,
                            int steps);

}  // namespace shakedown::pilot
