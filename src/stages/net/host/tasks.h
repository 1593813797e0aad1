#pragma once

#include "fleet/agent/tasks.h"

namespace shakedown::net {

agent::Tasks probe_tasks();

}  // namespace shakedown::net
