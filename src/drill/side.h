#pragma once

#include "drill/assignment.h"
#include "fleet/fleet.h"
#include "records/drill.h"

namespace shakedown::drill {

// Runs the job on one side under the supervisor, ends a worker and times the recovery. The output
// goes to a new folder in the run directory. What keeps it from running is in the result.
DrillResult drill_side(const Drill& drill, fleet::Fleet& fleet, const os::Path& run_directory);

}  // namespace shakedown::drill
