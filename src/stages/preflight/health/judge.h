#pragma once

#include <string>
#include <vector>

#include "records/host_output.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// Live and saved output are judged alike. Hosts keep their order.
PreflightResult judge_hosts(const std::vector<HostOutput>& hosts, const PreflightOptions& options);

// The built-in checks that can be required or skipped.
std::vector<std::string> health_check_names();
// Those of them that measure between hosts.
std::vector<std::string> checks_between_hosts();
// Throws a bad-input Error without a place, unless a user's check may have this name.
void require_free_check_name(const std::string& name, const std::vector<UserCheck>& others);

std::vector<std::string> hosts_in_state(const PreflightResult& result, HealthState state);
// "xid: Xid 79 on ...", for each check that failed.
std::string why_host_failed(const HostHealth& host);

}  // namespace shakedown::preflight
