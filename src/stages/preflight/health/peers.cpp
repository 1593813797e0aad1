#include "stages/preflight/health/peers.h"

#include <algorithm>

#include "core/hardware.h"

namespace shakedown::preflight {
namespace {

std::optional<int> usual_device_count(const std::vector<HostReadings>& hosts,
                                      std::optional<int> HostReadings::*count) {
  std::vector<int> counts;
  counts.reserve(hosts.size());
  for (const HostReadings& host : hosts) counts.push_back((host.*count).value_or(0));
  return device_count_to_expect(counts);
}

void add_model_peer(const HostReadings& host, ModelPeers& best) {
  best.nvlinks = std::max(best.nvlinks, host.nvlinks);
  best.nvlink_gb_per_s = std::max(best.nvlink_gb_per_s, host.nvlink_gb_per_s);
  best.has_fabric = best.has_fabric || host.has_fabric == true;
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    best.power_limit_w = std::max(best.power_limit_w, gpu->power_limit_w.value_or(0));
    best.pcie_width = std::max(best.pcie_width, gpu->pcie_width.value_or(0));
  }
}

std::map<std::string, Census> version_census(const std::vector<HostReadings>& hosts) {
  std::map<std::string, Census> census;
  std::set<std::string> surveyed;
  for (const HostReadings& host : hosts) {
    for (const auto& [component, version] : host.versions) {
      census[component].add(version);
      if (host.survey && host.survey->versions.contains(component)) surveyed.insert(component);
    }
  }
  // What an agent looked for and did not find is known to be absent.
  for (const HostReadings& host : hosts) {
    for (const std::string& component : surveyed) {
      if (host.survey && !host.versions.contains(component)) census[component].add("none");
    }
  }
  return census;
}

ClockOffset median_clock(const std::vector<HostReadings>& hosts) {
  std::vector<ClockOffset> clocks;
  for (const HostReadings& host : hosts) {
    const std::optional<HostNotes>& notes = host.output->notes;
    if (notes && notes->clock) clocks.push_back(*notes->clock);
  }
  // The machine that asked breaks a tie.
  if (clocks.size() % 2 == 0) clocks.emplace_back();
  std::ranges::sort(clocks, {}, &ClockOffset::offset);
  return clocks[clocks.size() / 2];
}

}  // namespace

void Census::add(const std::string& value) {
  ++hosts_by_value[value];
  ++hosts;
}

std::vector<std::string> Census::leaders() const {
  std::vector<std::string> values;
  std::size_t most = 0;
  for (const auto& [value, count] : hosts_by_value) {
    if (count > most) values.clear();
    if (count >= most) values.push_back(value);
    most = std::max(most, count);
  }
  return values;
}

Peers survey_peers(const std::vector<HostReadings>& hosts, const PreflightOptions& options) {
  Peers peers;
  peers.gpus = usual_device_count(hosts, &HostReadings::gpus);
  peers.neuron_devices = usual_device_count(hosts, &HostReadings::neuron_devices);
  peers.efa_devices = usual_device_count(hosts, &HostReadings::efa_devices);
  peers.versions = version_census(hosts);
  peers.clock = median_clock(hosts);
  for (const HostReadings& host : hosts) {
    add_model_peer(host, peers.by_model[host.gpu_model]);
    if (!host.gpu_model.empty() && !host.gpu_model.ends_with("...")) {
      peers.models[std::ranges::count(options.hosts_apart, host.name()) > 0].add(host.gpu_model);
    }
    const auto worked = [](const ToolOutput* run) {
      return pingpong_transfer_us(*run).has_value();
    };
    if (std::ranges::none_of(host.runs_of(host_tool::fi_pingpong), worked)) {
      peers.cut_off.insert(host.name());
    }
  }
  return peers;
}

}  // namespace shakedown::preflight
