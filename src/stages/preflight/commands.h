#pragma once

#include "options/command.h"

namespace shakedown::preflight {

Command preflight_command();

}  // namespace shakedown::preflight
