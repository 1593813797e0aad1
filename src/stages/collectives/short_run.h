#pragma once

#include <optional>
#include <string>

#include "stage/stage.h"

namespace shakedown::collectives {

// The steps of the run that shows the job's sizes before the sweep. Nothing where there is none.
std::optional<int> short_run_steps(const stage::Context& context, Backend backend);

// Runs the job for so many steps on the first side. It counts for nothing in the verdict.
JobCalls calls_in_short_run(const stage::Context& context, fleet::Fleet& fleet,
                            RunDirectory& directory, int steps);

}  // namespace shakedown::collectives
