#pragma once

#include <map>
#include <string>

#include "core/fields.h"

namespace shakedown::agent {

// By name. The agent gives each request a thread of its own. A task bounds its own waits, and
// reports a failure by throwing an Error.
using Tasks = std::map<std::string, Json (*)(const Json&)>;

// Runs one of the agent's own tasks, or one of `more`.
Json run_task(const Tasks& more, const std::string& name, const Json& arguments);
// The folders that the task "make_scratch" has made.
void remove_all_scratch();

struct HostFacts;
// Completes the agent's PATH, and says what is found on it.
HostFacts prepare_host();

}  // namespace shakedown::agent
