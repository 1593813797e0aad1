#pragma once

#include "options/command.h"

namespace shakedown::supervise {

Command supervise_stop_command();

}  // namespace shakedown::supervise
