#pragma once

#include "core/host.h"
#include "pilot/recipe.h"

namespace shakedown::pilot {

// `env`, and the Python that the job's command names, so that the job's own NCCL is found.
Environment with_job_python(Environment env, const Recipe& recipe);

}  // namespace shakedown::pilot
