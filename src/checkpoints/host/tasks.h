#pragma once

#include "fleet/agent/tasks.h"

namespace shakedown::checkpoints {

agent::Tasks checkpoint_tasks();

}  // namespace shakedown::checkpoints
