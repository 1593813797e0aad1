#pragma once

#include <string>
#include <vector>

#include "records/trace.h"

namespace shakedown::formats {

// `traces` must not be empty.
JobProfile profile_of(std::vector<TraceSummary> traces, const std::string& placement = "");

}  // namespace shakedown::formats
