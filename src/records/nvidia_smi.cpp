#include "records/nvidia_smi.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"

namespace shakedown {

int SmiGpu::nvlinks_up() const {
  return static_cast<int>(std::ranges::count_if(
      nvlink_gb_per_s, [](const auto& link) { return link.second.has_value(); }));
}

std::vector<std::string> SmiGpu::memory_faults() const {
  std::vector<std::string> faults;
  if (const auto errors = static_cast<std::size_t>(uncorrected_ecc.value_or(0))) {
    faults.push_back("has " + counted(errors, "uncorrected ECC error"));
  }
  if (remap_pending == true) faults.emplace_back("has a row remapping pending");
  if (remap_failed == true) faults.emplace_back("failed to remap a row");
  if (repair_pending == true) faults.emplace_back("has a repair pending");
  if (sram_past_threshold == true) faults.emplace_back("has SRAM errors past their threshold");
  if (unrepairable == true) faults.emplace_back("has memory that cannot be repaired");
  return faults;
}

std::optional<std::string> SmiGpu::narrow_pcie_link() const {
  // Beside a Grace processor the data takes another link, and PCIe may have one lane.
  const bool is_beside_grace = contains(model, " GH") || contains(model, " GB");
  if (is_beside_grace || !pcie_width || pcie_width >= full_pcie_width) return std::nullopt;
  return fmt::format("has a PCIe link of {}, not {}",
                     counted(static_cast<std::size_t>(*pcie_width), "lane"),
                     full_pcie_width.value_or(0));
}

std::optional<double> SmiGpu::full_power_w() const {
  if (default_power_limit_w || model.ends_with("...")) return default_power_limit_w;
  return find_accelerator(model).value_or(Accelerator{}).power_limit_w;
}

std::string SmiGpu::name() const {
  std::string identity = pci_address.empty() ? uuid : pci_address;
  if (index) identity = std::to_string(*index);
  return (host.empty() ? "" : host + " ") + (identity.empty() ? "a GPU" : "GPU " + identity);
}

}  // namespace shakedown
