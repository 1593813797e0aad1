#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// "Of 4 hosts, 3 passed and 1 failed."
std::string preflight_headline(const PreflightResult& result);
// A row for each check, with the number of hosts in each state.
Table preflight_check_table(const PreflightResult& result);
// A line for each finding in `state`. Hosts with the same finding share one.
std::vector<std::string> preflight_findings(const PreflightResult& result, HealthState state);

Blocks preflight_blocks(const PreflightResult& result);

}  // namespace shakedown::preflight
