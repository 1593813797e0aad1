#pragma once

#include "fleet/agent/tasks.h"

namespace shakedown::job {

agent::Tasks supervisor_tasks();

}  // namespace shakedown::job
