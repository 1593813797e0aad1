#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/hardware.h"
#include "records/host_output.h"
#include "records/host_reports.h"
#include "records/preflight.h"

namespace shakedown::preflight {

// A host's output, read. It points into the HostOutput.
struct HostReadings {
  const HostOutput* output = nullptr;
  // Empty for output that someone else saved.
  HostNotes notes;
  std::optional<HostSurvey> survey;
  std::vector<SmiReport> smi;
  std::vector<DcgmReport> dcgm;
  // Nothing where no kernel log was read.
  std::optional<std::vector<XidEvent>> xids;
  std::optional<int> gpus;
  // Of its first GPU, and shortened only if no output has it whole.
  std::string gpu_model;
  std::optional<InstanceType> type;
  // It reports a place in an NVSwitch fabric.
  std::optional<bool> has_fabric;
  // Of its fastest link.
  double nvlink_gb_per_s = 0;
  std::optional<int> neuron_devices;
  std::optional<int> efa_devices;
  // Nothing where fi_info listed none and did not say that there are none.
  std::optional<std::set<std::string>> providers;
  // By component.
  std::map<std::string, std::string> versions;

  const std::string& name() const { return output->host.name; }
  int slots() const { return output->host.slots; }
  // A GPU stands once for each output that describes it.
  std::vector<const SmiGpu*> gpu_sightings() const;
  std::vector<const ToolOutput*> runs_of(const std::string& tool) const;
  bool smi_failed() const;
};

HostReadings read_host_output(const HostOutput& output);

// The best one-way time in fi_pingpong's output, if it ran to a good end.
std::optional<double> pingpong_transfer_us(const ToolOutput& run);

// How many hosts have each value of something.
struct Census {
  std::map<std::string, std::size_t> hosts_by_value;
  std::size_t hosts = 0;

  void add(const std::string& value) {
    ++hosts_by_value[value];
    ++hosts;
  }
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
