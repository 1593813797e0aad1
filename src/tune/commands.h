#pragma once

#include "options/command.h"

namespace shakedown::tune {

Command tune_command();

}  // namespace shakedown::tune
