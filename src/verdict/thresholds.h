#pragma once

#include <vector>

#include "verdict/findings.h"
#include "verdict/stretch.h"
#include "verdict/sufficiency.h"

namespace shakedown::verdict {

// Fills in the verdict's estimates from its runs, and holds each against the policy.
void apply_thresholds(const Look& look, Verdict& verdict, Findings& findings);

// Lets no threshold decide where the answer hangs on which steps were compared: on a pause that one
// side's window alone holds, or on what was cut off. `verdict` has its ratios already.
void guard_windows(const std::vector<Stretch>& runs, const Look& look, Verdict& verdict,
                   Findings& findings);

}  // namespace shakedown::verdict
