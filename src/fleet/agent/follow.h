#pragma once

#include "os/files.h"

namespace shakedown::agent {

// Prints what is written to `path` from now on, until it is ended. The file may not exist yet,
// or be replaced. Its first line says that it is watching.
[[noreturn]] void follow_file(const os::Path& path);

}  // namespace shakedown::agent
