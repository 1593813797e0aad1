#pragma once

#include <vector>

#include "options/setting.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// The user's own checks must be in `options` before these are read, since the lists may name them.
SettingList settings_of(PreflightOptions& options);

// Each --check NAME=COMMAND.
std::vector<UserCheck> user_checks_from(const Arguments& arguments);

}  // namespace shakedown::preflight
