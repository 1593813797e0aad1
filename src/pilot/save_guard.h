#pragma once

#include "pilot/setup.h"

// A pilot is often given the real job's command, and must not write over that job's checkpoints.
namespace shakedown::pilot {

// Throws a bad-input Error if the job would save into a folder that exists on this machine.
void refuse_saves_on_this_machine(const Recipe& recipe);
// The same for this machine and the hosts. Once `out` has runs, the folder may be their own.
void refuse_harmful_saves(const Setup& setup, const os::Path& out);

}  // namespace shakedown::pilot
