#pragma once

#include <string>
#include <vector>

#include "options/command.h"

namespace shakedown::cli {

// The commands that answer one question. The first is the one to start from.
struct CommandGroup {
  std::string question;
  std::vector<Command> commands;
};

std::vector<CommandGroup> command_groups();
// Those of the groups, and the ones that only shakedown itself starts.
std::vector<Command> all_commands();

// Runs the command that `words` name, prints its answer or error, and gives the exit code.
int run(const std::vector<std::string>& words);

std::string overview();
std::string help_of(const Command& command);

Command schema_command();
Command completion_command();
Command manual_command();

}  // namespace shakedown::cli
