#pragma once

#include <optional>
#include <string>

#include "options/command.h"

namespace shakedown {

struct ErrorDetails {
  std::optional<std::string> file;
  std::optional<std::size_t> line;
  std::string cause;
  std::string next_step;
};
SHAKEDOWN_FIELDS(ErrorDetails, file, line, cause, next_step)

ErrorDetails details_of(const Error& error);
void print_error(const Error& error);
// TRANSITIONAL. Prints the error and makes it the reply's outcome. What the reply already holds is
// kept.
void fail(Reply& reply, const Error& error);

}  // namespace shakedown
