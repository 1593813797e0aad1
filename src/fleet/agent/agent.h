#pragma once

#include <optional>
#include <string>

#include "core/units.h"
#include "fleet/agent/tasks.h"

namespace shakedown::agent {

struct AgentOptions {
  // The longest silence, until the controller gives other terms.
  Seconds lease{0};
  // With a name it outlives its streams, and a later call with that name brings it new ones.
  std::optional<std::string> name;
  // The folder of this binary, if that is a temporary copy.
  std::optional<std::string> copy;
  // Of the features above the agent.
  Tasks tasks;
};

// Speaks protocol.h until it is dismissed or its lease lapses. Then it ends all that it started,
// and the process.
[[noreturn]] void serve(const AgentOptions& options);

}  // namespace shakedown::agent
