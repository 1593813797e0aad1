#pragma once

#include <optional>

#include "fleet/fleet.h"
#include "pilot/setup.h"

namespace shakedown::pilot {

// Records in `run` where its ranks really ran, going by its `output`. Returns an error if some ran
// on the other side's hosts: such a run says nothing about `side`.
std::optional<Error> check_run_order(const Setup& setup, const fleet::Fleet& fleet,
                                     const Placement& side, const os::Path& output, JobRun& run);

}  // namespace shakedown::pilot
