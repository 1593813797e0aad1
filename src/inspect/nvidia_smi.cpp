#include "formats/hosts/nvidia_smi.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/json.h"
#include "core/text.h"
#include "inspect/inspections.h"
#include "inspect/tool_answer.h"

namespace shakedown::inspect {
namespace {

template <typename Field>
std::optional<std::int64_t> sum_over_gpus(const SmiReport& report, Field field) {
  std::optional<std::int64_t> sum;
  for (const SmiGpu& gpu : report.gpus) {
    if (gpu.*field) sum = sum.value_or(0) + static_cast<std::int64_t>(*(gpu.*field));
  }
  return sum;
}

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

}  // namespace

Reply inspect_nvidia_smi(TextSource& text) {
  const SmiReport report = formats::read_nvidia_smi(text);
  ToolAnswer answer{.notes = report.errors, .complete = report.complete};
  for (const std::string& line : report.lost_gpus)
    answer.notes.push_back(line + ": reboot or replace the host");
  answer.table.header = {"GPU", "model", "uncorrected ECC", "NVLinks"};
  std::int64_t err_fields = 0;
  std::int64_t links_up = 0;
  std::int64_t without_links = 0;
  for (const SmiGpu& gpu : report.gpus) {
    add_gpu_faults(gpu, answer.notes);
    answer.table.rows.push_back({gpu.name(), gpu.model.empty() ? unknown : gpu.model,
                                 count_cell(gpu.uncorrected_ecc), nvlink_cell(gpu)});
    err_fields += gpu.err_fields;
    links_up += gpu.nvlinks_up();
    if (gpu.nvlinks_up() == 0) ++without_links;
  }
  const bool links_listed = std::ranges::any_of(report.gpus, &SmiGpu::nvlinks_listed);
  answer.headline =
      fmt::format("{}{}: {}", counted(report.gpus.size(), "GPU"),
                  report.driver_version.empty() ? "" : ", driver " + report.driver_version,
                  smi_finding(report, answer.notes.size()));
  return answer.reply(
      {{"driver_version", text_or_null(report.driver_version)},
       {"gpus", report.gpus.size()},
       {"model", text_or_null(report.gpus.empty() ? "" : report.gpus.front().model)},
       {"uncorrected_ecc", sum_over_gpus(report, &SmiGpu::uncorrected_ecc)},
       {"remap_pending_gpus", sum_over_gpus(report, &SmiGpu::remap_pending)},
       {"remap_failed_gpus", sum_over_gpus(report, &SmiGpu::remap_failed)},
       {"err_fields", err_fields},
       {"lost_gpus", report.lost_gpus.size()},
       {"nvlinks_up", links_listed ? Json(links_up) : Json()},
       {"gpus_without_nvlink", links_listed ? Json(without_links) : Json()},
       {"faults", answer.notes}});
}

}  // namespace shakedown::inspect
