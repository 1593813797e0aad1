#pragma once

#include <string>

#include "job/run.h"

namespace shakedown::job {

// Adds the traces that the job left on its hosts to `result`. What cannot be read is a warning in
// the run's log, since the steps still count.
void collect_traces(fleet::Fleet& fleet, const Hosts& hosts, const std::string& pattern,
                    JobResult& result);

}  // namespace shakedown::job
