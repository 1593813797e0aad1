#pragma once

#include "options/command.h"

namespace shakedown::lab {

Command lab_command();
Command lab_exec_command();
Command lab_kill_command();
Command lab_freeze_command();
Command lab_cut_command();
Command lab_flap_command();
Command lab_slow_cpu_command();
Command lab_flip_bit_command();
Command lab_traffic_command();

Option lab_host_option();

}  // namespace shakedown::lab
