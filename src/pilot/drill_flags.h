#pragma once

#include "options/command.h"
#include "pilot/setup.h"

namespace shakedown::pilot {

Option confirm_drill_option();

// Takes the confirmation from the flag, or else asks on a terminal. Returns why the candidate's
// drill may still not run.
std::optional<std::string> confirm_drill(const Arguments& arguments, Setup& setup);

// For a pilot, which goes on without its drill.
void confirm_drill_or_warn(const Arguments& arguments, Setup& setup);

}  // namespace shakedown::pilot
