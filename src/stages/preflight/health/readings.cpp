#include "stages/preflight/health/readings.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"
#include "formats/hosts/dcgm.h"
#include "formats/hosts/libfabric.h"
#include "formats/hosts/nvidia_smi.h"
#include "formats/hosts/xid.h"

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
      host.nvlinks = std::max(host.nvlinks, gpu.nvlinks_up());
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

HostReadings read_host_output(const HostOutput& output) {
  HostReadings host;
  host.output = &output;
  if (output.notes) host.survey = output.notes->survey;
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

int count_neuron_devices(const std::string& text) {
  static const RE2 device(R"re((?m)(?:"neuron_device"\s*:\s*|^\|\s*)(\d+)\s*[,|}\n])re");
  std::set<int> devices;
  re2::StringPiece rest(text);
  for (int index = 0; RE2::FindAndConsume(&rest, device, &index);) devices.insert(index);
  return static_cast<int>(devices.size());
}

}  // namespace shakedown::preflight
