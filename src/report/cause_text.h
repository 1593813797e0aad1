#pragma once

#include <string>

#include "document/table.h"
#include "verdict/cause/cause.h"

namespace shakedown::report {

// False for an accepted candidate, and where the verdict's reasons are all that is known.
bool says_more_than_verdict(const verdict::Cause& cause);

// "slow-host (b1): 81% of the lost step time, by a model."
std::string cause_headline(const verdict::Cause& cause);

Table suspects_table(const verdict::Cause& cause);

}  // namespace shakedown::report
