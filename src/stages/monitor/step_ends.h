#pragma once

#include <vector>

#include "records/step_log.h"

namespace shakedown::monitor {

// When each of the log's records ended, by the clock that stamped their lines' arrivals. Empty if
// the lines came in bursts and have no exact times of their own.
std::vector<double> step_end_times(const StepLog& log, std::vector<double> arrivals_s);

}  // namespace shakedown::monitor
