#pragma once

#include "fleet/agent/tasks.h"
#include "options/command.h"

namespace shakedown::diagnose {

Command diagnose_command();
agent::Tasks diagnose_tasks();

}  // namespace shakedown::diagnose
