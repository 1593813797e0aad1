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

}  // namespace shakedown::preflight
