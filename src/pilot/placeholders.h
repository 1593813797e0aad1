#pragma once

#include <string>

#include "core/host.h"
#include "options/value.h"

// Each refuses a mistyped {placeholder}, and leaves ${NAME} and the shell's other braces alone.
namespace shakedown::pilot {

// The placeholders of [tune.placeholders], each with its first value, which is the one a pilot
// uses.
Environment read_own_placeholders(const OptionValue& recipe);
// One of the values that a recipe lists to be tried: a text or a number.
std::string read_listed_value(const OptionValue& item);

std::string read_command(const OptionValue& value, const Environment& own_placeholders = {});
std::string read_step_file(const OptionValue& value);
void check_env_placeholders(const OptionValue& value, const std::string& text);

}  // namespace shakedown::pilot
