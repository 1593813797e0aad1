#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.h"

namespace shakedown::agent {

// Runs `command`, and exits as it did once nothing that it started is left: daemons and
// processes in other sessions included. A line on standard input (the grace in seconds) or the
// end of that input ends them all, so a job cannot outlive even an agent that was killed.
// With a lease, which a line "lease SECONDS" renews, so does its lapse; and what ends unasked gets
// no grace, because another copy of the job may be about to start.
int keep(const std::vector<std::string>& command, std::optional<Seconds> lease);

}  // namespace shakedown::agent
