#pragma once

#include "options/command.h"

namespace shakedown::plan {

Command plan_allreduce_command();
Command plan_block_command();
Command plan_checkpoint_command();
Command plan_cost_command();
Command plan_command();
std::vector<Command> planner_commands();
Command plan_spares_command();
Command plan_step_command();

}  // namespace shakedown::plan
