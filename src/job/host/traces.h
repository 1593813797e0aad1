#pragma once

#include "core/fields.h"

namespace shakedown::job {

// {"pattern"} gives the files that it matches, each with a stamp of its size and time.
Json list_traces(const Json& arguments);
// {"path"} gives a TraceSummary. Traces are large, so they are read where they lie.
Json summarise_trace(const Json& arguments);

}  // namespace shakedown::job
