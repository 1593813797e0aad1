#pragma once

#include <optional>
#include <string>

#include "os/descriptor.h"

// An agent that outlives its launcher runs in a session of its own. The process that a launcher
// starts only hands its standard streams to that agent, and waits to be told its exit code.
namespace shakedown::agent {

// What the agent tells the waiting process.
namespace doorway_code {
constexpr int admitted = -1;
constexpr int dismissed = 0;
// The agent goes on, with another line or none.
constexpr int line_dropped = 75;
// As a shell gives them, so that the controller knows that the agent has ended.
constexpr int killed = 137;
constexpr int ended = 143;
}  // namespace doorway_code

// Finds the agent of this name, or else forks one. Returns only in that new agent, with the socket
// to which lines come; that is not open where the host allows none, and the caller then serves its
// own streams. `copy` is a folder that goes once this binary is no longer needed.
os::Descriptor enter_agent(const std::string& name, const std::optional<std::string>& copy);

void remove_copy(const std::optional<std::string>& copy);

}  // namespace shakedown::agent
