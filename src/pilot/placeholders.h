#pragma once

#include <string>

#include "job/run.h"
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
void check_variable_name(const OptionValue& value, const std::string& name);

// A number of steps, or a time, which may be 0 only if the steps may.
job::Window read_window(const OptionValue& value, std::int64_t fewest_steps);

}  // namespace shakedown::pilot
