#pragma once

#include "options/command.h"

namespace shakedown::place {

Command place_command();
Command place_verify_command();

}  // namespace shakedown::place
