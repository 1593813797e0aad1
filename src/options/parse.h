#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/command.h"

namespace shakedown {

// `words` are those after the command's name. Nothing if they ask for help.
std::optional<Arguments> parse_arguments(const Command& command, std::vector<std::string> words);

}  // namespace shakedown
