#pragma once

#include "fleet/launcher.h"
#include "os/files.h"

// The supervisor's side of `supervise stop`, which ends a job whether or not its supervisor lives.
namespace shakedown::supervise {

// The supervisor is being asked to stop.
bool is_asked_to_stop(const os::Path& out);
// The launcher is noted only while a job may be running, and only its owner may read it.
void note_launcher(const os::Path& out, const fleet::Launcher& launcher);
void forget_launcher(const os::Path& out);

}  // namespace shakedown::supervise
