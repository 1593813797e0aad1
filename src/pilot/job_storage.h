#pragma once

#include <functional>

#include "job/run.h"
#include "pilot/setup.h"

namespace shakedown::pilot {

// Calls `run`, with storage traffic on beside it if the recipe asks for that.
job::JobResult run_beside_storage_traffic(const Setup& setup, fleet::Fleet& fleet,
                                          const Placement& side,
                                          const std::function<job::JobResult()>& run);

}  // namespace shakedown::pilot
