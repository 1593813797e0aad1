#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace shakedown::cli {

std::string overview(const std::vector<CommandGroup>& groups);
std::string help_of(const Command& command);

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

// First the everyday options, which are those that are required or stand in the command's example.
std::vector<OptionGroup> grouped_options(const Command& command);
// "supervise --out DIR [OPTIONS] -- COMMAND..."
std::string usage_of(const Command& command);
// "--hosts FILE"
std::string as_typed(const Option& option);
// Its help, with its default.
std::string described(const Option& option);

constexpr const char* what_shakedown_is = "the acceptance test for rented GPU training capacity";
constexpr const char* exit_codes =
    "0 done or accept, 1 reject, 2 bad input, 3 inconclusive, 4 could not run.";

}  // namespace shakedown::cli
