#pragma once

#include <vector>

#include "fleet/fleet.h"
#include "records/host_output.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// Collects from all hosts at once, for judge_hosts. A host that is lost or hangs holds up
// no other; start the fleet with `keep_going` to cover those that cannot be reached at all.
std::vector<HostOutput> collect_preflight(fleet::Fleet& fleet, const Hosts& hosts,
                                          const PreflightOptions& options);

// The firmware's name for each machine, by host.
std::map<std::string, std::string> products_of(const std::vector<HostOutput>& hosts);

}  // namespace shakedown::preflight
