#include "stages/preflight/health/readings.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"
#include "formats/hosts/host_tools.h"

namespace shakedown::preflight {
namespace {

// Output that a reader refuses tells nothing, and must not end the judging of other hosts.
template <typename Report>
Report read_tool_text(const ToolOutput& run, Report (*read)(TextSource&)) {
  try {
    auto text = TextSource::from_string(run.tool, run.text);
    return read(text);
  } catch (const Error&) {
    return {};
  }
}

// The devices in neuron-ls's table or JSON.
int count_neuron_devices(const std::string& text) {
  static const RE2 device(R"re((?m)(?:"neuron_device"\s*:\s*|^\|\s*)(\d+)\s*[,|}\n])re");
  std::set<int> devices;
  re2::StringPiece rest(text);
  for (int index = 0; RE2::FindAndConsume(&rest, device, &index);) devices.insert(index);
  return static_cast<int>(devices.size());
}

void sum_up_gpus(HostReadings& host) {
  for (const SmiReport& report : host.smi) {
    if (!report.driver_version.empty()) host.versions["driver"] = report.driver_version;
    const int listed = static_cast<int>(report.gpus.size());
    if (report.attached_gpus || (report.complete && listed > 0)) {
      host.gpus = std::max(host.gpus.value_or(0), report.attached_gpus.value_or(listed));
    }
    for (const SmiGpu& gpu : report.gpus) {
      if (host.gpu_model.empty() || (host.gpu_model.ends_with("...") && !gpu.model.empty())) {
        host.gpu_model = gpu.model;
      }
      host.has_fabric = std::max(host.has_fabric, gpu.has_fabric);
      for (const auto& [link, speed] : gpu.nvlink_gb_per_s) {
        host.nvlink_gb_per_s = std::max(host.nvlink_gb_per_s, speed.value_or(0));
      }
    }
  }
  for (const DcgmReport& report : host.dcgm) {
    if (!report.driver_version.empty()) host.versions.emplace("driver", report.driver_version);
  }
}

void read_fabric_info(HostReadings& host) {
  std::set<std::string> devices;
  for (const ToolOutput* run : host.runs_of(host_tool::fi_info)) {
    const LibfabricReport report = read_tool_text(*run, formats::read_libfabric);
    if (!report.libfabric_version.empty()) host.versions["libfabric"] = report.libfabric_version;
    if (run->hung_after || (report.entries.empty() && report.errors.empty())) continue;
    if (!host.providers) host.providers.emplace();
    for (const FabricEntry& entry : report.entries) {
      const std::string provider = to_lower(split(entry.provider, ';').front());
      host.providers->insert(provider);
      // Each device has an entry for each kind of endpoint: rdmap197s0-rdm, rdmap197s0-dgrm.
      if (provider == "efa") devices.insert(entry.domain.substr(0, entry.domain.rfind('-')));
    }
  }
  // FI_PROVIDER hides the other providers from fi_info.
  const bool is_filtered = host.survey && host.survey->fi_provider && devices.empty() &&
                           host.survey->fi_provider != "efa";
  if (host.providers && !is_filtered) {
    host.efa_devices = static_cast<int>(devices.size());
  } else if (host.survey && host.survey->efa_devices > 0) {
    host.efa_devices = host.survey->efa_devices;
  }
}

std::optional<int> usual_device_count(const std::vector<HostReadings>& hosts,
                                      std::optional<int> HostReadings::*count) {
  std::vector<int> counts;
  counts.reserve(hosts.size());
  for (const HostReadings& host : hosts) counts.push_back((host.*count).value_or(0));
  return device_count_to_expect(counts);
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
    if (host.notes.clock) clocks.push_back(*host.notes.clock);
  }
  // The machine that asked breaks a tie.
  if (clocks.size() % 2 == 0) clocks.emplace_back();
  std::ranges::sort(clocks, {}, &ClockOffset::offset);
  return clocks[clocks.size() / 2];
}

}  // namespace

std::vector<const ToolOutput*> HostReadings::runs_of(const std::string& tool) const {
  std::vector<const ToolOutput*> runs;
  for (const ToolOutput& run : output->tools) {
    if (run.tool == tool) runs.push_back(&run);
  }
  return runs;
}

std::vector<const SmiGpu*> HostReadings::gpu_sightings() const {
  std::vector<const SmiGpu*> sightings;
  for (const SmiReport& report : smi) {
    for (const SmiGpu& gpu : report.gpus) sightings.push_back(&gpu);
  }
  return sightings;
}

bool HostReadings::smi_failed() const {
  return std::ranges::any_of(runs_of(host_tool::nvidia_smi),
                             [](const ToolOutput* run) { return run->exit_code.value_or(0) != 0; });
}

HostReadings read_host_output(const HostOutput& output) {
  HostReadings host;
  host.output = &output;
  host.notes = output.notes.value_or(HostNotes{});
  host.survey = host.notes.survey;
  if (host.survey) {
    host.versions = host.survey->versions;
    host.type = find_instance_type(host.survey->product);
  }
  for (const ToolOutput& run : output.tools) {
    if (run.missing || run.hung_after) continue;
    if (run.tool == host_tool::nvidia_smi) {
      host.smi.push_back(read_tool_text(run, formats::read_nvidia_smi));
    } else if (run.tool == host_tool::dcgmi) {
      host.dcgm.push_back(read_tool_text(run, formats::read_dcgm));
    } else if (run.tool == host_tool::dmesg) {
      const std::vector<XidEvent> events = read_tool_text(run, formats::read_xid).events;
      if (events.empty() && run.exit_code.value_or(0) != 0) continue;
      if (!host.xids) host.xids.emplace();
      host.xids->insert(host.xids->end(), events.begin(), events.end());
    } else if (run.tool == host_tool::neuron_ls) {
      if (const int devices = count_neuron_devices(run.text)) host.neuron_devices = devices;
    }
  }
  sum_up_gpus(host);
  read_fabric_info(host);
  return host;
}

std::optional<double> pingpong_transfer_us(const ToolOutput& run) {
  if (run.missing || run.hung_after || run.exit_code.value_or(0) != 0) return std::nullopt;
  const LibfabricReport report = read_tool_text(run, formats::read_libfabric);
  if (report.rows.empty() || !report.errors.empty()) return std::nullopt;
  return std::ranges::min(report.rows, {}, &PingpongRow::transfer_us).transfer_us;
}

Peers survey_peers(const std::vector<HostReadings>& hosts, const PreflightOptions& options) {
  Peers peers;
  peers.gpus = usual_device_count(hosts, &HostReadings::gpus);
  peers.neuron_devices = usual_device_count(hosts, &HostReadings::neuron_devices);
  peers.efa_devices = usual_device_count(hosts, &HostReadings::efa_devices);
  peers.versions = version_census(hosts);
  peers.clock = median_clock(hosts);
  for (const HostReadings& host : hosts) {
    ModelPeers& best = peers.by_model[host.gpu_model];
    for (const SmiGpu* gpu : host.gpu_sightings()) {
      best.nvlinks = std::max(best.nvlinks, gpu->nvlinks_up());
      best.has_fabric = best.has_fabric || gpu->has_fabric == true;
      best.power_limit_w = std::max(best.power_limit_w, gpu->power_limit_w.value_or(0));
      best.pcie_width = std::max(best.pcie_width, gpu->pcie_width.value_or(0));
    }
    best.nvlink_gb_per_s = std::max(best.nvlink_gb_per_s, host.nvlink_gb_per_s);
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
