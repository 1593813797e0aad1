#include "formats/hosts/smi_host.h"

#include <algorithm>
#include <vector>

#include "core/text.h"
#include "formats/tool_lines.h"
#include "text/csv.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Hardware slowdown, both kinds of thermal slowdown, and the power brake, as in nvml.h.
constexpr std::uint64_t harmful_clock_reasons = 0x8U | 0x20U | 0x40U | 0x80U;

bool may_be_same_gpu(const SmiGpu& one, const SmiGpu& other) {
  const auto fit = [](const std::string& a, const std::string& b) {
    return a.empty() || b.empty() || a == b;
  };
  return fit(one.uuid, other.uuid) && fit(one.pci_address, other.pci_address) &&
         (!one.index || !other.index || one.index == other.index);
}

std::vector<std::string> gpu_identities(const SmiGpu& gpu) {
  std::vector<std::string> names;
  if (!gpu.uuid.empty()) names.push_back(gpu.uuid);
  if (!gpu.pci_address.empty()) names.push_back(gpu.pci_address);
  if (gpu.index) names.push_back(std::to_string(*gpu.index));
  return names;
}

// Of two sightings the worse counts, and unknown sorts below both.
void merge_gpu_sighting(const SmiGpu& seen, SmiGpu& gpu) {
  if (gpu.uuid.empty()) gpu.uuid = seen.uuid;
  if (gpu.pci_address.empty()) gpu.pci_address = seen.pci_address;
  if (gpu.model.empty() || (gpu.model.ends_with("...") && !seen.model.empty())) {
    gpu.model = seen.model;
  }
  for (const auto flag : {&SmiGpu::remap_pending, &SmiGpu::remap_failed, &SmiGpu::repair_pending,
                          &SmiGpu::sram_past_threshold, &SmiGpu::unrepairable, &SmiGpu::ecc_is_off,
                          &SmiGpu::mig_is_on, &SmiGpu::idle, &SmiGpu::has_fabric,
                          &SmiGpu::needs_reset, &SmiGpu::slowed_down}) {
    gpu.*flag = std::max(gpu.*flag, seen.*flag);
  }
  gpu.uncorrected_ecc = std::max(gpu.uncorrected_ecc, seen.uncorrected_ecc);
  if (seen.power_limit_w) {
    gpu.power_limit_w =
        std::min(gpu.power_limit_w.value_or(*seen.power_limit_w), *seen.power_limit_w);
  }
  gpu.default_power_limit_w = std::max(gpu.default_power_limit_w, seen.default_power_limit_w);
  // A link that was ever seen at full width has it.
  for (const auto number : {&SmiGpu::index, &SmiGpu::pcie_width, &SmiGpu::full_pcie_width,
                            &SmiGpu::pcie_generation, &SmiGpu::full_pcie_generation}) {
    gpu.*number = std::max(gpu.*number, seen.*number);
  }
  gpu.processes = std::max(gpu.processes, seen.processes);
  if (gpu.fabric_fault.empty()) gpu.fabric_fault = seen.fabric_fault;
  gpu.err_fields = std::max(gpu.err_fields, seen.err_fields);
  gpu.nvlinks_listed = gpu.nvlinks_listed || seen.nvlinks_listed;
  for (const auto& [link, speed] : seen.nvlink_gb_per_s) {
    auto& known = gpu.nvlink_gb_per_s.emplace(link, speed).first->second;
    known = std::min(known, speed);
  }
}

void note_smi_flag(std::string_view value, std::optional<bool>& flag) {
  const std::string word = to_lower(value);
  if (word == "yes" || word == "active" || word == "1") flag = true;
  if (word == "no" || word == "not active" || word == "0") flag = flag.value_or(false);
}

void add_uncorrected_ecc(std::string_view value, SmiGpu& gpu) {
  constexpr std::int64_t most = std::int64_t{1} << 40;
  const std::optional<std::int64_t> count = parse_integer(value);
  if (!count || *count < 0) return;
  gpu.uncorrected_ecc = std::min(most, gpu.uncorrected_ecc.value_or(0) + std::min(most, *count));
}

// Whether the value says that the GPU could not be asked.
bool is_smi_error(std::string_view value) {
  return contains(value, "ERR!") || contains(value, "Unknown Error") ||
         contains(value, "GPU is lost") || contains(value, "GPU requires reset");
}

// The number in "700.00 W" or "16x".
std::optional<double> smi_figure(std::string_view value) {
  const auto figure = parse_finite(value.substr(0, value.find_first_of(" Wx")));
  return figure > 0.0 && figure < 1e6 ? figure : std::nullopt;
}

void read_smi_width(std::string_view value, std::optional<int>& width) {
  if (const auto lanes = smi_figure(value)) width = static_cast<int>(*lanes);
}

// Under their names in the XML and in --query-gpu.
void read_smi_set_up(const std::string& key, std::string_view value, SmiGpu& gpu) {
  const bool is_switch = value == "Enabled" || value == "Disabled";
  if (is_switch && (key == "currentecc" || key == "eccmodecurrent")) {
    gpu.ecc_is_off = value == "Disabled";
  } else if (is_switch && (key == "currentmig" || key == "migmodecurrent")) {
    gpu.mig_is_on = value == "Enabled";
  } else if (key == "currentlinkwidth" || key == "pcielinkwidthcurrent") {
    read_smi_width(value, gpu.pcie_width);
  } else if (key == "maxlinkwidth" || key == "pcielinkwidthmax") {
    read_smi_width(value, gpu.full_pcie_width);
  } else if (key == "currentlinkgen" || key == "pcielinkgencurrent") {
    read_smi_width(value, gpu.pcie_generation);
  } else if (key == "maxlinkgen" || key == "pcielinkgenmax") {
    read_smi_width(value, gpu.full_pcie_generation);
  }
}

void read_smi_power(const std::string& key, std::string_view value, SmiGpu& gpu) {
  if (key == "currentpowerlimit" || key == "powerlimit" || key == "enforcedpowerlimit") {
    if (const auto limit = smi_figure(value)) gpu.power_limit_w = limit;
  } else if (key == "defaultpowerlimit" || key == "powerdefaultlimit") {
    gpu.default_power_limit_w = smi_figure(value);
  }
}

void read_smi_fabric(const std::string& key, std::string_view value, SmiGpu& gpu) {
  const std::string word = column_key(value);
  const bool is_absent = word == "na" || word == "notsupported";
  if (key == "state") gpu.has_fabric = !is_absent;
  const bool is_fault = (key == "state" && word != "completed") ||
                        (key == "status" && word != "success" && word != "nvmlsuccess") ||
                        (key == "summary" && word != "healthy") ||
                        (key == "bandwidth" && word == "degraded") ||
                        (key == "routeunhealthy" && word == "true");
  if (is_absent || !is_fault || !gpu.fabric_fault.empty()) return;
  gpu.fabric_fault =
      key == "routeunhealthy" ? "a route is unhealthy" : "its " + key + " is " + in_quotes(value);
}

void read_smi_common_field(const std::string& key, std::string_view value, SmiGpu& gpu) {
  static const Regex slowdown(R"((?:hw|hwthermal|swthermal|hwpowerbrake)slowdown$)");
  if (is_smi_error(value)) {
    ++gpu.err_fields;
    if (contains(value, "requires reset")) gpu.needs_reset = true;
  } else if (key == "uuid" || key == "gpuuuid") {
    if (value.starts_with("GPU-")) gpu.uuid = printable(value);
  } else if (key == "gpurecoveryaction") {
    if (!contains(value, "N/A")) note_smi_flag(value == "None" ? "no" : "yes", gpu.needs_reset);
  } else if (key.ends_with("resetrequired")) {
    note_smi_flag(value, gpu.needs_reset);
  } else if (contains(key, "sram") && key.ends_with("thresholdexceeded")) {
    note_smi_flag(value, gpu.sram_past_threshold);
  } else if (key == "unrepairablememory") {
    note_smi_flag(value, gpu.unrepairable);
  } else if (key.ends_with("repairpending") || key == "pendingpageblacklist" ||
             key == "pendingblacklist" || key == "pendingretirement" ||
             key == "retiredpagespending") {
    note_smi_flag(value, gpu.repair_pending);
  } else if (key == "performancestate" || key == "pstate") {
    if (value.starts_with('P'))
      note_smi_flag(value == "P0" || value == "P2" ? "no" : "yes", gpu.idle);
  } else if (key == "idle" || key.ends_with("gpuidle")) {
    note_smi_flag(value, gpu.idle);
  } else if (value.ends_with("Active") && slowdown.is_in(key)) {
    note_smi_flag(value, gpu.slowed_down);
  }
}

}  // namespace

SmiGpu& SmiHost::start_gpu() {
  end_gpu();
  return gpu.emplace();
}

void SmiHost::end_gpu() {
  if (!gpu) return;
  std::size_t place = report.gpus.size();
  for (const std::string& identity : gpu_identities(*gpu)) {
    const auto known = places_.find(identity);
    if (known == places_.end() || !may_be_same_gpu(report.gpus[known->second], *gpu)) continue;
    place = known->second;
    break;
  }
  if (place == report.gpus.size()) report.gpus.emplace_back();
  merge_gpu_sighting(*gpu, report.gpus[place]);
  for (const std::string& identity : gpu_identities(*gpu)) places_[identity] = place;
  gpu.reset();
}

void SmiQuery::read_text(std::string_view line, SmiHost& host) {
  static const Regex gpu_heading(R"(GPU [[:xdigit:]]+:[[:xdigit:]]+:[[:xdigit:]]+\.\d)");
  const std::size_t colon = line.find(" :");
  if (contains(line, "NVSMI LOG")) {
    end_run(host);
    started_ = true;
  } else if (gpu_heading.matches(line)) {
    start_gpu(line, host);
  } else if (colon == std::string_view::npos) {
    read_section(column_key(line));
  } else {
    read_field(column_key(line.substr(0, colon)), trim(line.substr(colon + 2)), host);
  }
}

void SmiQuery::read_xml(std::string_view line, SmiHost& host) {
  static const Regex element(R"(<(/?\w+)([^<>]*)>([^<]*))");
  re2::StringPiece rest(line);
  for (std::string tag, attributes, content;
       RE2::FindAndConsume(&rest, element, &tag, &attributes, &content);) {
    if (tag == "nvidia_smi_log") {
      end_run(host);
      started_ = awaits_closing_tag_ = true;
    } else if (tag == "/nvidia_smi_log") {
      awaits_closing_tag_ = awaits_processes_ = false;
      end_run(host);
    } else if (tag == "gpu") {
      awaits_processes_ = false;
      start_gpu(attributes, host);
    } else if (tag.starts_with('/')) {
      continue;
    } else if (trim(content).empty()) {
      read_section(column_key(tag));
    } else {
      read_field(column_key(tag), trim(content), host);
    }
  }
}

void SmiQuery::end_run(SmiHost& host) {
  const bool too_few = attached_ ? described_ != *attached_ : started_ && described_ == 0;
  if (too_few || awaits_processes_ || awaits_closing_tag_) host.report.complete = false;
  host.report.attached_gpus = std::max(host.report.attached_gpus, attached_);
  if (in_gpu_) host.end_gpu();
  *this = {};
}

void SmiQuery::start_gpu(std::string_view address, SmiHost& host) {
  host.start_gpu().pci_address = pci_address_in(address);
  ++described_;
  in_gpu_ = true;
  part_ = Part::other;
}

void SmiQuery::read_section(const std::string& name) {
  static const std::map<std::string, std::string> prefixes = {{"linkwidth", "pcielinkwidth"},
                                                              {"pciegeneration", "pcielinkgen"},
                                                              {"eccmode", "eccmode"},
                                                              {"migmode", "migmode"}};
  const bool part_ends = part_ == Part::prefixed || part_ == Part::module_power ||
                         (part_ == Part::processes && name != "processinfo") ||
                         (part_ == Part::fabric && name != "health");
  if (part_ends) part_ = Part::other;
  if (prefixes.contains(name)) {
    part_ = Part::prefixed;
    prefix_ = prefixes.at(name);
  }
  if (name == "modulepowerreadings") part_ = Part::module_power;
  if (name == "fabric") part_ = Part::fabric;
  if (name == "processes") {
    awaits_processes_ = false;
    part_ = Part::processes;
  }
  if (name == "volatile") part_ = Part::volatile_ecc;
  if (name == "doublebit" && part_ == Part::volatile_ecc) part_ = Part::volatile_double_bit;
  if (name == "remappedrows") part_ = Part::remapped_rows;
  if (name == "aggregate" || name == "retiredpages" || name == "temperature") part_ = Part::other;
}

void SmiQuery::read_field(const std::string& key, std::string_view value, SmiHost& host) {
  constexpr std::int64_t most_gpus = 4096;
  const bool is_version = !value.empty() && value[0] >= '0' && value[0] <= '9';
  if (key == "attachedgpus") {
    if (attached_) end_run(host);
    if (const auto count = parse_integer(value)) {
      attached_ = static_cast<int>(std::clamp<std::int64_t>(*count, 0, most_gpus));
    }
  } else if ((key == "driverversion" || key == "kmdversion") && is_version) {
    host.report.driver_version = printable(value);
  } else if ((key == "cudaversion" || key == "cudaumdversion") && is_version) {
    host.report.cuda_version = printable(value);
  } else if (in_gpu_ && host.gpu) {
    read_health(key, value, *host.gpu);
    read_set_up(key, value, *host.gpu);
  }
}

void SmiQuery::read_health(const std::string& key, std::string_view value, SmiGpu& gpu) {
  read_smi_common_field(key, value, gpu);
  if (part_ != Part::module_power) read_smi_power(key, value, gpu);
  if (part_ == Part::fabric) read_smi_fabric(key, value, gpu);
  if (key == "productname" && gpu.model.empty()) {
    gpu.model = printable(value);
    awaits_processes_ = true;
  } else if (key == "processes") {
    awaits_processes_ = false;
  } else if ((part_ == Part::volatile_ecc && contains(key, "ramuncorrectable")) ||
             (part_ == Part::volatile_double_bit && key == "total")) {
    add_uncorrected_ecc(value, gpu);
  } else if (part_ == Part::remapped_rows && (key == "pending" || key == "remappedrowpending")) {
    note_smi_flag(value, gpu.remap_pending);
  } else if (key == "remappingfailureoccurred" || key == "remappedrowfailure") {
    note_smi_flag(value, gpu.remap_failed);
  }
}

void SmiQuery::read_set_up(const std::string& key, std::string_view value, SmiGpu& gpu) {
  read_smi_set_up(key, value, gpu);
  if (part_ == Part::prefixed) read_smi_set_up(prefix_ + key, value, gpu);
  if (key == "processes" && value == "None") gpu.processes.emplace();
  if (part_ != Part::processes) return;
  if (!gpu.processes) gpu.processes.emplace();
  if (key == "processid" || key == "pid") process_id_ = printable(value);
  // C, M+C or C+G. A display's is G.
  if (key == "type") process_computes_ = contains(value, "C");
  if ((key == "name" || key == "processname") && process_computes_) {
    // The name may be a whole command line, which may hold a secret.
    const std::string_view program = value.substr(0, value.find(' '));
    gpu.processes->push_back(printable(program) + " (" + process_id_ + ")");
  }
}

void read_smi_cell(std::string_view heading, std::string_view value, SmiHost& host) {
  static const Regex hexadecimal(R"(0x([[:xdigit:]]{1,16}))");
  if (!host.gpu) return;
  SmiGpu& gpu = *host.gpu;
  const std::string key = column_key(heading);
  read_smi_common_field(key, value, gpu);
  read_smi_power(key, value, gpu);
  read_smi_set_up(key, value, gpu);
  if (key.starts_with("fabric")) read_smi_fabric(key.substr(6), value, gpu);
  if (is_smi_error(value) || value.starts_with('[') || value == "N/A") return;
  int index = 0;
  std::uint64_t reasons = 0;
  if (key == "index" && RE2::FullMatch(value, R"((\d{1,6}))", &index)) gpu.index = index;
  if (key == "name" || key == "gpuname") gpu.model = printable(value);
  if (key == "pcibusid" || key == "gpubusid") gpu.pci_address = pci_address_in(value);
  if (key == "driverversion") host.report.driver_version = printable(value);
  if (key == "remappedrowspending") note_smi_flag(value, gpu.remap_pending);
  if (key == "remappedrowsfailure") note_smi_flag(value, gpu.remap_failed);
  if (key == "eccerrorsuncorrectedvolatiletotal") add_uncorrected_ecc(value, gpu);
  if (key.ends_with("reasonsactive") && RE2::FullMatch(value, hexadecimal, RE2::Hex(&reasons))) {
    note_smi_flag((reasons & harmful_clock_reasons) != 0 ? "yes" : "no", gpu.slowed_down);
  }
}

}  // namespace shakedown::formats
