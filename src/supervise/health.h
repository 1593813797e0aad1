#pragma once

#include <map>
#include <string>
#include <vector>

#include "records/host_output.h"
#include "supervise/announcer.h"

namespace shakedown::supervise {

// The part of preflight that each host takes alone. It may run on any thread.
std::vector<HostOutput> examine_hosts(fleet::Fleet& fleet, const Hosts& hosts,
                                      const PreflightOptions& options);

// Without EFA, libfabric's tools would take most of a recovery's time, and explain no failure.
PreflightOptions checks_after_failure(PreflightOptions options, bool has_efa);

// Why, by host. A check that could not be made bars nobody, unless it is required.
std::map<std::string, std::string> unfit_hosts(const std::vector<HostOutput>& hosts,
                                               PreflightOptions options);

// For each of the user's own checks that could not be made, as with a mistyped command.
void warn_of_unmade_checks(const HostOutput& host, const PreflightOptions& options,
                           Announcer& announcer);

// Why, by host, for those that group tests find slow. The job must not be running.
std::map<std::string, std::string> slow_hosts_among(fleet::Fleet& fleet, const Hosts& hosts,
                                                    const Topology& topology);

}  // namespace shakedown::supervise
