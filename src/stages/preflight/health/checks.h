#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/preflight.h"
#include "stages/preflight/health/readings.h"

namespace shakedown::preflight {

// How many hosts have each value of something.
struct Census {
  std::map<std::string, std::size_t> hosts_by_value;
  std::size_t hosts = 0;

  void add(const std::string& value);
  // The most common values: several in a tie.
  std::vector<std::string> leaders() const;
};

// The best that any GPU of one model reports.
struct ModelPeers {
  int nvlinks = 0;
  double nvlink_gb_per_s = 0;
  double power_limit_w = 0;
  int pcie_width = 0;
  bool has_fabric = false;
};

// What the hosts are like together.
struct Peers {
  std::optional<int> gpus;
  std::optional<int> neuron_devices;
  std::optional<int> efa_devices;
  std::map<std::string, ModelPeers> by_model;
  // Of the hosts that are set apart (true), and of the others.
  std::map<bool, Census> models;
  // By component.
  std::map<std::string, Census> versions;
  // The median clock.
  ClockOffset clock;
  // Their fi_pingpong worked with nobody.
  std::set<std::string> cut_off;
};

Peers survey_peers(const std::vector<HostReadings>& hosts, const PreflightOptions& options);

struct HealthCase {
  const HostReadings& host;
  const Peers& peers;
  const PreflightOptions& options;
};

// These leave the result's name empty.
CheckResult check_passed(std::string detail);
CheckResult check_warned(std::string detail, std::string next_step);
CheckResult check_failed(std::string detail, std::string next_step);
CheckResult check_not_made(std::string why);
// "dcgmi is not on PATH", or the last thing that it said.
std::string why_tool_told_nothing(const HostReadings& host, const std::string& tool);
// The same fault may stand in several of a host's files.
std::string list_faults(const std::set<std::string>& faults);
// Empty if `value` is the usual one.
std::string describe_odd_value(const std::string& what, const std::string& value,
                               const Census& census);

// How many devices a host should have, and who says so: "other hosts have".
struct WantedDevices {
  int count = 0;
  std::string says;
  // More are a fault too.
  bool is_exact = false;
};
std::optional<CheckResult> wrong_device_count(int count, const std::string& noun,
                                              const WantedDevices& wanted);
// By the options, or else by the host's slots, type and peers.
WantedDevices accelerators_wanted(const HealthCase& subject);
bool should_have_accelerators(const HealthCase& subject);

CheckResult check_accelerators(const HealthCase& subject);
CheckResult check_power(const HealthCase& subject);
CheckResult check_pcie(const HealthCase& subject);
CheckResult check_fabric(const HealthCase& subject);
CheckResult check_dcgm(const HealthCase& subject);
CheckResult check_ecc(const HealthCase& subject);
CheckResult check_xids(const HealthCase& subject);
CheckResult check_nvlink(const HealthCase& subject);
CheckResult check_neuron(const HealthCase& subject);

CheckResult check_efa(const HealthCase& subject);
CheckResult check_fi_provider(const HealthCase& subject);
CheckResult check_pingpong(const HealthCase& subject);
CheckResult check_collective(const HealthCase& subject);
CheckResult check_bandwidth(const HealthCase& subject);

CheckResult check_memlock(const HealthCase& subject);
CheckResult check_clock(const HealthCase& subject);
CheckResult check_versions(const HealthCase& subject);
CheckResult check_compatibility(const HealthCase& subject);

}  // namespace shakedown::preflight
