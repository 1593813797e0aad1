#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/host.h"
#include "core/units.h"

namespace shakedown {

// Of a check, and of a host.
SHAKEDOWN_ENUM(HealthState, unchecked, pass, warn, fail)

// In the detail of a check that a later stage makes up for. Stored runs hold these words.
inline const std::string is_left_to_the = " is left to the ";

struct CheckResult {
  std::string name;
  HealthState state = HealthState::unchecked;
  // What was found, or why nothing was.
  std::string detail;
  std::optional<std::string> next_step;
};
SHAKEDOWN_FIELDS(CheckResult, name, state, detail, next_step)

struct HostHealth {
  std::string name;
  HealthState state = HealthState::unchecked;
  std::vector<CheckResult> checks;
  // By component, such as "driver".
  std::map<std::string, std::string> versions;
};
SHAKEDOWN_FIELDS(HostHealth, name, state, checks, versions)

struct PreflightResult {
  // When the hosts were asked. Unknown for output that other tools saved.
  std::optional<double> checked_at_s;
  std::vector<HostHealth> hosts;
};
SHAKEDOWN_FIELDS(PreflightResult, checked_at_s, hosts)

// A shell line that passes a host by exiting with 0.
struct UserCheck {
  std::string name;
  std::string command;
  std::optional<Seconds> timeout;
};

struct PreflightOptions {
  // Both hold names of checks. A required one fails its host where it could not be made.
  std::vector<std::string> required;
  std::vector<std::string> skipped;
  std::vector<UserCheck> user_checks;
  // What each host must have, which may be 0. Without them, its slots, type and peers tell.
  std::optional<int> accelerators;
  std::optional<int> efa_devices;
  // For each check.
  Seconds timeout{60};
  int dcgm_level = 1;
  Seconds xid_window{24 * 3600};
  // The job's, added to each host's own.
  Environment env;
  // Leaves to a pilot's later stages what they measure anyway: TCP and MPI between the hosts.
  bool before_other_stages = false;
  // The hosts are being accepted, so several slots call for GPUs and a power cap is a fault.
  // Neither tells why a job failed that ran on them before.
  bool is_acceptance = false;
  // These never share a job with the others, so they may have another model of GPU.
  std::vector<std::string> hosts_apart;
};

}  // namespace shakedown
