#pragma once

#include "options/command.h"

namespace shakedown::collectives {

Command collectives_command();

}  // namespace shakedown::collectives
