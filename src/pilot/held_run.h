#pragma once

#include <functional>
#include <variant>

#include "job/run.h"
#include "pilot/stage.h"

namespace shakedown::pilot {

// A pilot waits out an outage of its own network, and ends what an earlier one in `out` left.
fleet::FleetOptions fleet_options_for(const os::Path& out);

// Makes one run of the job, which outlives our connection to its hosts. A run that our own fault
// spoiled all the same is made again, and gives a gate if that cannot be done.
std::variant<job::JobResult, Gate> run_unspoiled(const Setup& setup, fleet::Fleet& fleet,
                                                 const Placement& side,
                                                 const std::function<job::JobResult()>& run);

}  // namespace shakedown::pilot
