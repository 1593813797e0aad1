#pragma once

#include "options/command.h"

namespace shakedown::pilot {

Command demo_command();
Command demo_in_lab_command();
Command drift_command();
Command drill_command();
Command init_command();
Command pilot_command();
Command supervise_command();
Command supervise_sbatch_command();

}  // namespace shakedown::pilot
