#pragma once

#include "options/command.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// Each --check NAME=COMMAND.
std::vector<UserCheck> user_checks_from(const Arguments& arguments);

}  // namespace shakedown::preflight
