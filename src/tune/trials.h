#pragma once

#include "pilot/setup.h"
#include "tune/options.h"

namespace shakedown::tune {

// A fifth of the job's window, within bounds, unless the recipe says.
job::Window trial_window(const job::JobSpec& job, const TuneOptions& options);

// Both make trials and record them, and throw a Gate where the hosts or the job allow none. `plain`
// is without any adjustment.
tuning::Conclusion search_on_hosts(const pilot::Setup& plain, const TuneOptions& options,
                                   fleet::Fleet& fleet, RunDirectory& directory);
// After the verdict's runs: short trials cannot show a failure that comes late, or a gain that
// fades.
tuning::Conclusion borne_out(const pilot::Setup& plain, const TuneOptions& options,
                             fleet::Fleet& fleet, RunDirectory& directory);

}  // namespace shakedown::tune
