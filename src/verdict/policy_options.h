#pragma once

#include <vector>

#include "options/command.h"
#include "records/evidence.h"

namespace shakedown::verdict {

// A flag for each value of a Policy.
std::vector<Option> policy_options();

// Puts the flags that were typed over the plan's policy. Allowances and explanations add to it.
void apply_policy_options(const Arguments& arguments, Evidence& evidence);

}  // namespace shakedown::verdict
