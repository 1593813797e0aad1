#pragma once

#include "pilot/pilot.h"
#include "tune/options.h"

namespace shakedown::tune {

// A pilot with a search before its job's runs, which are then made with what the search found.
// It writes no report.
void run_tune(const pilot::Setup& plain, const TuneOptions& options, const os::Path& out,
              bool resume);

}  // namespace shakedown::tune
