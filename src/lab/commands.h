#pragma once

#include "options/command.h"

namespace shakedown::lab {

Command lab_command();
Command lab_exec_command();
Command lab_kill_command();
Command lab_freeze_command();
Command lab_cut_command();
Command lab_flap_command();
Command lab_traffic_command();

}  // namespace shakedown::lab
