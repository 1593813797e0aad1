#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/launcher.h"
#include "os/files.h"

// Ends a supervised job from outside, whether or not its supervisor still lives.
namespace shakedown::supervise {

struct StopOrder {
  os::Path out;
  // Otherwise the one that the supervisor used.
  std::optional<fleet::Launcher> launcher;
  Seconds grace{5};
  // Hosts that do not answer are known to be gone.
  bool are_missing_hosts_gone = false;
};

// Returns whether a job or a supervisor was there to stop. Throws if either may still be running.
bool stop_supervised_job(const StopOrder& order);

// For the supervisor: it is being asked to stop.
bool is_asked_to_stop(const os::Path& out);
// The launcher is noted only while a job may be running, and only its owner may read it.
void note_launcher(const os::Path& out, const fleet::Launcher& launcher);
void forget_launcher(const os::Path& out);

}  // namespace shakedown::supervise
