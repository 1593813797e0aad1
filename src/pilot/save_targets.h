#pragma once

#include <string>

#include "job/run.h"

namespace shakedown::pilot {

// A shell script that prints "OPTION<tab>PATH" for each existing folder or checkpoint file that the
// job would save into. It follows the command's variables and `cd`, and the scripts and
// configuration files that it names, and runs none of them. Empty if the job names no such place.
std::string save_target_probe(const job::JobSpec& job, const Placement& side);

}  // namespace shakedown::pilot
