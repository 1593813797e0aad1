#pragma once

#include <string>

#include "os/files.h"

namespace shakedown::supervise {

// `silent` holds its lock but does nothing, as when it is paused.
enum class Presence { alive, silent, gone };

// Of a command that holds a lock, and rewrites a file every two seconds or sooner. The file has
// its time under "at_s" and its machine under `machine_key`. Locks may not reach across machines,
// so this can take some seconds.
Presence presence_of(const os::Path& lock, const os::Path& pulse, const std::string& machine_key);

}  // namespace shakedown::supervise
