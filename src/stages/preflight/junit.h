#pragma once

#include <string>

#include "records/preflight.h"

namespace shakedown::preflight {

// A suite for each host, and a case for each check. What is unchecked is skipped.
std::string junit_xml(const PreflightResult& result);

}  // namespace shakedown::preflight
