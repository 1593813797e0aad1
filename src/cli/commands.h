#pragma once

#include <vector>

#include "options/command.h"

namespace shakedown::cli {

// Every command, in the order of the help.
std::vector<Command> all_commands();

Command schema_command();
Command completion_command();

}  // namespace shakedown::cli
