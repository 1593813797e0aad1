#pragma once

#include "fleet/fleet.h"
#include "pilot/setup.h"

namespace shakedown::pilot {

// Runs the job on one side under the supervisor, ends a worker and times the recovery. The output
// goes to a new folder in the run directory. What keeps it from running is in the result.
DrillResult drill_side(const Setup& setup, fleet::Fleet& fleet, const Placement& side,
                       const os::Path& run_directory);

}  // namespace shakedown::pilot
