#pragma once

#include <functional>

#include "job/run.h"
#include "stage/stage.h"

namespace shakedown::storage {

stage::Stage storage_stage();

Section storage_section(const Evidence& evidence);

// Calls `run`, with storage traffic on beside it if the options ask for that.
job::JobResult run_beside_storage_traffic(const stage::Context& context, fleet::Fleet& fleet,
                                          const Placement& side,
                                          const std::function<job::JobResult()>& run);

}  // namespace shakedown::storage
