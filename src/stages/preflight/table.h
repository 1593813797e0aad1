#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "records/evidence.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// A line for each finding in `state`. Hosts with the same finding share one.
std::vector<std::string> preflight_findings(const PreflightResult& result, HealthState state);

// For the terminal, and for the report.
Blocks preflight_blocks(const PreflightResult& result);
Section host_checks_section(const Evidence& evidence);

}  // namespace shakedown::preflight
