#pragma once

#include "options/command.h"

namespace shakedown::imports {

Command verdict_command();

}  // namespace shakedown::imports
