#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/fleet.h"
#include "os/files.h"

namespace shakedown::fleet {

struct AgentProgram {
  // As `uname -m` prints it.
  std::string architecture;
  std::string name;
  os::Path path;
};

// What can be sent to a host: shakedown, and shakedown-mpi where it was built. For each
// architecture the first of SHAKEDOWN_HOST_BINARY, this binary and ../libexec/shakedown counts.
std::vector<AgentProgram> agent_programs();

// Starts the agent on a host: from the same path as here or from the host's PATH, if that is the
// same version. Otherwise it says {"event": "send", "program": N} for those of agent_programs()
// that suit it, reads each from standard input into a temporary folder, and removes that
// afterwards. An agent with a `name` outlives its launcher, and the same command finds it again;
// `known_path` is then its own binary.
std::vector<std::string> bootstrap_command(const std::string& prelude, const std::string& name,
                                           const std::string& known_path);

// From what that command said on standard error, if the host was reached but cannot run its copy.
std::optional<Loss> copy_failure_in(std::string_view complaints);

}  // namespace shakedown::fleet
