#pragma once

#include <vector>

#include "options/arguments.h"
#include "options/value.h"
#include "records/evidence.h"

namespace shakedown::verdict {

// A flag for each value of a Policy.
std::vector<Option> policy_options();

// Puts the flags that were typed over the plan's policy. Allowances and explanations add to it.
void apply_policy_options(const Arguments& arguments, Evidence& evidence);

// A recipe's [policy].
Policy read_policy_table(const OptionValue& table);

}  // namespace shakedown::verdict
