#pragma once

#include "core/fields.h"

// Preflight's tasks. They only collect, and change nothing on the host.
namespace shakedown::preflight {

// Takes {program, spec, limit_s}, and runs `spec` if `program` is on PATH. Gives {output, text}:
// a ToolOutput and its text. At the deadline it is ended with all that it started.
Json run_tool(const Json& arguments);
// Takes {env}, and gives a HostSurvey.
Json survey_host(const Json& arguments);
// Gives seconds since 1970.
Json read_clock(const Json& arguments);

}  // namespace shakedown::preflight
