#pragma once

#include <map>
#include <string>

#include "core/fields.h"

namespace shakedown::agent {

// Runs the named task on the calling thread; the agent gives each request a thread of its own.
// A task bounds its own waits, and reports a failure by throwing an Error.
Json run_task(const std::string& name, const Json& arguments);

using Tasks = std::map<std::string, Json (*)(const Json&)>;

}  // namespace shakedown::agent
