#pragma once

#include <string>
#include <vector>

#include "os/files.h"

namespace shakedown::fleet {

// The programs that a host needs: this binary, and shakedown-mpi where it was built.
std::vector<os::Path> agent_programs();

// Starts the agent on a host: from the same path as here or from the host's PATH, if that is the
// same version. Otherwise it says {"event": "send", "program": N} for each of agent_programs(),
// reads it from standard input into a temporary folder, and removes that afterwards.
// An agent with a `name` outlives its launcher, and the same command finds it again; `known_path`
// is then its own binary.
std::vector<std::string> bootstrap_command(const std::string& prelude, const std::string& name,
                                           const std::string& known_path);

}  // namespace shakedown::fleet
