#pragma once

#include "options/command.h"

namespace shakedown::acceptance {

Command accept_command();

}  // namespace shakedown::acceptance
