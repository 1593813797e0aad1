#pragma once

#include "diagnose/finding.h"

namespace shakedown::diagnose {

// From flight-recorder dumps, RAS reports, stacks, watchdog logs and a supervisor's evidence, in
// files and folders. Throws a bad-input Error if there is none of those.
Diagnosis diagnose_saved(const std::vector<std::string>& paths);

}  // namespace shakedown::diagnose
