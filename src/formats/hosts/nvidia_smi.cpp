#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts/host_tools.h"
#include "formats/hosts/smi_host.h"
#include "formats/tool_lines.h"
#include "text/csv.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

constexpr const char* smi_failure =
    R"(NVIDIA-SMI has failed|NVIDIA-SMI couldn't find|Failed to initialize NVML|)"
    R"(No devices were found|infoROM is corrupted)";
constexpr const char* smi_csv_heading =
    R"((?:pci\.bus_id|gpu_(?:bus_id|uuid|name)|ecc\.errors\.[\w.]+|remapped_rows\.\w+|index, name|)"
    R"(driver_version|utilization\.gpu|memory\.(?:total|used)|temperature\.gpu|power\.\w+|)"
    R"(pcie\.link\.[\w.]+|fabric\.\w+|)"
    R"(clocks_\w+_reasons\.\w+|index, uuid|name, uuid)(?: \[\S+\])?(?:, |\s*$))";

struct SmiParser {
  void read(const ToolLine& line) {
    static const Regex failure(smi_failure);
    const std::string_view text = trim(line.text);
    if (contains(text, "Unable to determine the device handle")) {
      smi.end_gpu();
      smi.report.lost_gpus.push_back(printable(text));
    } else if (failure.is_in(text)) {
      keep_message(smi.report.errors, text);
    } else if (text.starts_with('|')) {
      read_table(text);
    } else if (text.starts_with('<')) {
      query.read_xml(text, smi);
    } else if (!read_list(text) && !read_csv(text)) {
      query.read_text(text, smi);
      const bool broken_off =
          text.starts_with("GPU ") || text.starts_with("Link") || !headings.empty();
      if (line.unfinished && broken_off) smi.report.complete = false;
    }
  }

  void read_table(std::string_view text) {
    static const Regex banner(
        R"(NVIDIA-SMI .*(?:Driver|KMD) Version: *([\d.]+)(?:.*CUDA (?:UMD )?Version: *([\d.]+))?)");
    static const Regex first_row(R"(\| *(\d{1,6}) +([^|]*?) +(?:On|Off|N/A|TCC|[WM][CD]DM|ERR!) *)"
                                 R"(\| *(\S+) +\S+ *\| *(\S+) *\|)");
    static const Regex power(R"(W */ *(\d+W) *\|)");
    if (const Groups versions = banner.search(text)) {
      end_run();
      smi.report.driver_version = versions[1];
      smi.report.cuda_version = versions[2];
      in_table = true;
    } else if (contains(text, "Processes:") || contains(text, "MIG devices:")) {
      smi.end_gpu();
      in_table = false;
    } else if (const Groups row = first_row.full_match(text)) {
      const std::string_view ecc = row[4];
      smi.start_gpu() = {.index = static_cast<int>(row.integer(1)),
                         .pci_address = pci_address_in(row[3]),
                         .model = printable(row[2])};
      if (ecc == "Off") smi.gpu->ecc_is_off = true;
      if (ecc != "ERR!") read_smi_cell("ecc.errors.uncorrected.volatile.total", ecc, smi);
    } else if (const Groups limit = power.search(text)) {
      read_smi_cell("power.limit", limit[1], smi);
    }
    for (auto at = text.find("ERR!"); at != std::string_view::npos;
         at = text.find("ERR!", at + 1)) {
      if (smi.gpu) ++smi.gpu->err_fields;
    }
  }

  // -L, and `nvlink -s`, which adds the links under each GPU.
  bool read_list(std::string_view text) {
    static const Regex gpu_line(R"(GPU (\d{1,6}): (.*) \(UUID: (\S+)\))");
    static const Regex link_line(R"(Link (\d{1,6}): +(?:([\d.]+) GB/s|<inactive>))");
    static const Regex no_links(R"((?i)all links are inactive|not have or support nvlink)");
    if (const Groups gpu = gpu_line.full_match(text)) {
      end_run();
      smi.start_gpu() = {.index = static_cast<int>(gpu.integer(1)),
                         .uuid = printable(gpu[3]),
                         .model = printable(gpu[2])};
      return true;
    }
    const Groups link = link_line.full_match(text);
    if (!smi.gpu || (!link && !no_links.is_in(text))) return false;
    smi.gpu->nvlinks_listed = true;
    const std::optional<double> speed = parse_finite(link[2]);
    if (link)
      smi.gpu->nvlink_gb_per_s[static_cast<int>(link.integer(1))] =
          speed > 0.0 ? speed : std::nullopt;
    return true;
  }

  bool read_csv(std::string_view text) {
    static const Regex known_heading(smi_csv_heading);
    static const Regex only_headings(R"((?:[a-z][\w.]*(?: \[\S+\])?(?:, ?|$))+)");
    // A list of field names, one a line, is no table of one column.
    if (headings.size() == 1 && only_headings.matches(text)) headings.clear();
    if (only_headings.matches(text) && known_heading.is_in(text)) {
      end_run();
      headings = split_cells(text, ',');
      for (std::string& heading : headings) heading = heading.substr(0, heading.find(" ["));
      csv_row = 0;
      return true;
    }
    if (headings.empty()) return false;
    const std::vector<std::string> cells = split_cells(text, ',');
    if (cells.size() != headings.size() || contains(text, "NVSMI LOG")) return false;
    SmiGpu& gpu = smi.start_gpu();
    for (std::size_t at = 0; at < cells.size(); ++at) read_smi_cell(headings[at], cells[at], smi);
    // The rows come in the order of the GPUs' indexes.
    if (!gpu.index && gpu.uuid.empty() && gpu.pci_address.empty()) gpu.index = csv_row;
    ++csv_row;
    smi.end_gpu();
    return true;
  }

  void end_run() {
    query.end_run(smi);
    smi.end_gpu();
    headings.clear();
    if (in_table) smi.report.complete = false;
    in_table = false;
  }

  std::string host;
  SmiHost smi;
  SmiQuery query;
  std::vector<std::string> headings;
  int csv_row = 0;
  bool in_table = false;
};

// `nvlink -s` lists inactive links too, so a last GPU with a shorter list was cut off.
bool nvlink_list_stops_early(const std::vector<SmiGpu>& gpus) {
  if (gpus.size() < 2) return false;
  const SmiGpu& last = gpus.back();
  const bool all_inactive = last.nvlinks_listed && last.nvlink_gb_per_s.empty();
  return !all_inactive && last.nvlink_gb_per_s.size() < gpus.front().nvlink_gb_per_s.size();
}

void add_smi_host(const std::string& host, SmiReport part, SmiReport& report) {
  const std::string prefix = from_host(host, "");
  if (!part.complete || nvlink_list_stops_early(part.gpus)) report.complete = false;
  if (report.driver_version.empty()) report.driver_version = part.driver_version;
  if (report.cuda_version.empty()) report.cuda_version = part.cuda_version;
  if (!part.driver_version.empty() && part.driver_version != report.driver_version) {
    keep_message(report.errors, prefix + "driver " + part.driver_version + " differs from " +
                                    report.driver_version);
  }
  if (part.attached_gpus) {
    report.attached_gpus = report.attached_gpus.value_or(0) + *part.attached_gpus;
  }
  for (SmiGpu& gpu : part.gpus) {
    gpu.host = host;
    report.gpus.push_back(std::move(gpu));
  }
  for (const std::string& line : part.lost_gpus) report.lost_gpus.push_back(prefix + line);
  for (const std::string& line : part.errors) keep_message(report.errors, prefix + line);
}

struct SmiSummary {
  std::optional<std::string> driver_version;
  std::size_t gpus = 0;
  std::optional<std::string> model;
  std::optional<std::int64_t> uncorrected_ecc, remap_pending_gpus, remap_failed_gpus;
  std::int64_t err_fields = 0;
  std::size_t lost_gpus = 0;
  std::optional<std::int64_t> nvlinks_up, gpus_without_nvlink;
  std::vector<std::string> faults;
  bool complete = false;
};
SHAKEDOWN_FIELDS(SmiSummary, driver_version, gpus, model, uncorrected_ecc, remap_pending_gpus,
                 remap_failed_gpus, err_fields, lost_gpus, nvlinks_up, gpus_without_nvlink, faults,
                 complete)

void add_gpu_faults(const SmiGpu& gpu, std::vector<std::string>& faults) {
  const auto add = [&](bool found, const std::string& words) {
    if (found) faults.push_back(gpu.name() + " " + words);
  };
  for (const std::string& fault : gpu.memory_faults()) {
    add(true, fault + ": reset it, and replace the host if that stays");
  }
  add(!gpu.fabric_fault.empty(), "has not joined its fabric, as " + gpu.fabric_fault);
  add(gpu.power_limit_w && gpu.power_limit_w < gpu.full_power_w(),
      fmt::format("is capped at {:.0f} W of {:.0f} W", gpu.power_limit_w.value_or(0),
                  gpu.full_power_w().value_or(0)));
  if (const auto narrow = gpu.narrow_pcie_link()) add(true, *narrow + ": look again under load");
  add(gpu.needs_reset == true, "needs a reset, says the driver");
  add(gpu.slowed_down == true, "is slowed by heat or power: have the host checked");
  add(gpu.err_fields > 0, "has fields that it could not report: look for Xids in the kernel log");
  const int expected = find_accelerator(gpu.model).value_or(Accelerator{}).nvlinks.value_or(0);
  add(gpu.nvlinks_listed && gpu.nvlinks_up() < expected,
      fmt::format("has {} of {} NVLinks up: check the fabric manager, then reboot",
                  gpu.nvlinks_up(), expected));
}

std::string nvlink_cell(const SmiGpu& gpu) {
  if (!gpu.nvlinks_listed) return unknown;
  double total = 0;
  for (const auto& link : gpu.nvlink_gb_per_s) total += link.second.value_or(0);
  const auto rated = find_accelerator(gpu.model).value_or(Accelerator{}).link_gb_per_s;
  return fmt::format("{} up, {}{}", gpu.nvlinks_up(), gigabytes_cell(total),
                     rated ? " (maker's figure " + gigabytes_cell(rated) + ")" : "");
}

std::string smi_finding(const SmiReport& report, std::size_t faults) {
  if (faults > 0) return counted(faults, "fault");
  if (report.gpus.empty()) return "health unknown, as the output describes no GPU";
  return report.complete ? "no fault in what this output shows"
                         : "health unknown, as the output stops early";
}

Inspection inspect_nvidia_smi(TextSource& text) {
  const SmiReport report = read_nvidia_smi(text);
  ToolAnswer answer{.notes = report.errors};
  for (const std::string& line : report.lost_gpus)
    answer.notes.push_back(line + ": reboot or replace the host");
  answer.table.header = {"GPU", "model", "uncorrected ECC", "NVLinks"};
  SmiSummary summary{.driver_version = unless_empty(report.driver_version),
                     .gpus = report.gpus.size(),
                     .model = unless_empty(report.gpus.empty() ? "" : report.gpus.front().model),
                     .lost_gpus = report.lost_gpus.size(),
                     .complete = report.complete};
  const auto add = [](std::optional<std::int64_t>& sum, std::optional<std::int64_t> known) {
    if (known) sum = sum.value_or(0) + *known;
  };
  const bool lists_links = std::ranges::any_of(report.gpus, &SmiGpu::nvlinks_listed);
  for (const SmiGpu& gpu : report.gpus) {
    add_gpu_faults(gpu, answer.notes);
    answer.table.rows.push_back({gpu.name(), gpu.model.empty() ? unknown : gpu.model,
                                 count_cell(gpu.uncorrected_ecc), nvlink_cell(gpu)});
    summary.err_fields += gpu.err_fields;
    add(summary.uncorrected_ecc, gpu.uncorrected_ecc);
    add(summary.remap_pending_gpus, gpu.remap_pending);
    add(summary.remap_failed_gpus, gpu.remap_failed);
    if (lists_links) add(summary.nvlinks_up, gpu.nvlinks_up());
    if (lists_links) add(summary.gpus_without_nvlink, gpu.nvlinks_up() == 0 ? 1 : 0);
  }
  summary.faults = answer.notes;
  answer.headline =
      fmt::format("{}{}: {}", counted(report.gpus.size(), "GPU"),
                  report.driver_version.empty() ? "" : ", driver " + report.driver_version,
                  smi_finding(report, answer.notes.size()));
  return answer.with(summary, summary.complete);
}

}  // namespace

bool claims_nvidia_smi(std::string_view head) {
  return mentions(head, R"(\| NVIDIA-SMI \d|=NVSMI LOG=|<nvidia_smi_log>|Attached GPUs +: \d|)"
                        R"(GPU \d+: .* \(UUID: GPU-|Unable to determine the device handle|)"
                        R"(Volatile Uncorr\. ECC|)" +
                            std::string(smi_failure)) ||
         mentions(head.substr(0, head.find('\n')), std::string("(?:^| )") + smi_csv_heading);
}

SmiReport read_nvidia_smi(TextSource& text) {
  SmiReport report{.complete = true};
  for (SmiParser& parser : read_by_host<SmiParser>(text)) {
    parser.end_run();
    add_smi_host(parser.host, std::move(parser.smi.report), report);
  }
  if (report.gpus.empty() || text.gzip_was_cut_off()) report.complete = false;
  return report;
}

Format nvidia_smi_format() {
  return {"nvidia-smi", claims_nvidia_smi, inspect_nvidia_smi, Format::Role::preamble};
}

}  // namespace shakedown::formats
