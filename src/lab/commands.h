#pragma once

#include "options/command.h"

namespace shakedown::lab {

std::vector<Command> lab_commands();

}  // namespace shakedown::lab
