#pragma once

#include "core/fields.h"
#include "fleet/agent/tasks.h"

namespace shakedown::checkpoints {

agent::Tasks checkpoint_tasks();

// Takes {signal}, and gives how many processes got it: those of this agent's that handle it, and
// not their launchers or helpers. torchrun would pass it on, and kill its workers 30 s later; a
// process without a handler would die of it.
Json signal_trainers(const Json& arguments);

}  // namespace shakedown::checkpoints
