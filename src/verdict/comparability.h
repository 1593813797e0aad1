#pragma once

#include <vector>

#include "verdict/findings.h"
#include "verdict/stretch.h"

namespace shakedown::verdict {

// The variables that differ between the placements. Those of communication need no allowing.
std::vector<Difference> differing_variables(const PilotPlan& plan);

// Checks that all runs did the same job, and fills in the verdict's differs, differences and
// unchecked.
void guard_comparability(const PilotPlan& plan, const std::vector<Stretch>& compared,
                         Verdict& verdict, Findings& findings);

}  // namespace shakedown::verdict
