#pragma once

#include "fleet/agent/tasks.h"
#include "options/command.h"

namespace shakedown::agent {

Command agent_command(const Tasks& tasks);
Command keep_command();
Command follow_command();

}  // namespace shakedown::agent
