#pragma once

#include "records/job_run.h"
#include "records/policy.h"

namespace shakedown::pilot {

// Says at once what in a side's first run will keep the pilot from accepting.
void warn_of_first_run(const JobRun& run, const Placement& side, const Policy& policy);

}  // namespace shakedown::pilot
