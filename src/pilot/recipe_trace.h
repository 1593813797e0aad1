#pragma once

#include "options/value.h"
#include "pilot/recipe.h"

namespace shakedown::pilot {

// job.trace: files to read now, or a pattern under {scratch} for the files that the job writes.
void read_job_trace(const OptionValue& value, JobRecipe& job);

}  // namespace shakedown::pilot
