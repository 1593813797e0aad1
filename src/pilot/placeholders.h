#pragma once

#include <string>

#include "options/value.h"

// Each refuses a mistyped {placeholder}, and leaves ${NAME} and the shell's other braces alone.
namespace shakedown::pilot {

std::string read_command(const OptionValue& value);
std::string read_step_file(const OptionValue& value);
void check_env_placeholders(const OptionValue& value, const std::string& text);

}  // namespace shakedown::pilot
