#pragma once

#include "drill/options.h"
#include "records/drill.h"
#include "supervise/supervisor.h"

namespace shakedown::drill {

// A drill on one side.
struct Drill {
  DrillOptions options;
  Host victim;
  // The side's job and spares, as the real run would have them.
  supervise::Assignment real;
  // The step replay can resume only from a folder that all hosts see.
  bool replay_can_resume = false;
};

// Those that the recipe lists, else a few `known` hosts in the victim's zone that the side leaves
// free.
Hosts spares_for(const DrillOptions& drill, const Hosts& known, const Placement& side,
                 const Host& victim);

// Runs the job on one side under the supervisor, ends a worker and times the recovery. The output
// goes to a new folder in the run directory. What keeps it from running is in the result.
DrillResult drill_side(const Drill& drill, fleet::Fleet& fleet, const os::Path& run_directory);

}  // namespace shakedown::drill
