#pragma once

#include <optional>
#include <string>

#include "drill/permit.h"
#include "options/arguments.h"
#include "pilot/setup.h"

// Whether a pilot's drill may run.
namespace shakedown::pilot {

drill::Permit drill_permit(const Setup& setup);
std::string skipped_drill_warning(const std::string& placement, const std::string& why);

// Checks the hosts that the recipe and the confirmation name, and notes in the plan whether a
// drill is due.
void settle_drill(Setup& setup);

Option confirm_drill_option();
// Takes the confirmation from the flag, or else asks on a terminal. Returns why the candidate's
// drill may still not run.
std::optional<std::string> confirm_drill(const Arguments& arguments, Setup& setup);
// For a pilot, which goes on without its drill.
void confirm_drill_or_warn(const Arguments& arguments, Setup& setup);

}  // namespace shakedown::pilot
