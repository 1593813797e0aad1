#pragma once

#include "records/evidence.h"

namespace shakedown::report {

// The same figures, with each host called host-N and only the text that is on an allow-list.
// `recipe` takes the place of the plan's.
Evidence redacted(const Evidence& evidence, const std::string& recipe);

}  // namespace shakedown::report
