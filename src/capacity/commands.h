#pragma once

#include "options/command.h"

namespace shakedown::capacity {

Command capacity_buy_command();
Command capacity_find_command();
Command capacity_launch_command();
Command capacity_status_command();

}  // namespace shakedown::capacity
