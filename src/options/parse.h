#pragma once

#include <string>
#include <variant>
#include <vector>

#include "options/command.h"

namespace shakedown {

struct Help {
  std::string text;
};

// `words` are those after the command's name.
std::variant<Arguments, Help> parse_arguments(const Command& command,
                                              std::vector<std::string> words);

}  // namespace shakedown
