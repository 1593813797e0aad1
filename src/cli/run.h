#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown::cli {

struct ErrorDetails {
  std::optional<std::string> file;
  std::optional<std::size_t> line;
  std::string cause;
  std::string next_step;
};
SHAKEDOWN_FIELDS(ErrorDetails, file, line, cause, next_step)

// Runs the command that `words` name, prints its answer or error, and gives the exit code.
int run(const std::vector<std::string>& words);

// What a command's answer has under `schema`: "shakedown.plan.cost/1".
std::string schema_name(const std::string& command);

}  // namespace shakedown::cli
