#pragma once

#include "fleet/agent/tasks.h"

namespace shakedown::monitor {

agent::Tasks monitor_tasks();

}  // namespace shakedown::monitor
