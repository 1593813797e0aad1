#include "records/host_reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/hardware.h"
#include "core/text.h"

namespace shakedown {
namespace {

struct KnownXid {
  XidClass xid_class;
  const char* meaning;
};

// The classes follow the actions in NVIDIA's Xid catalogue.
const std::map<int, KnownXid>& known_xids() {
  using enum XidClass;
  static const std::map<int, KnownXid> xids = {
      {13, {application, "a kernel of the job faulted"}},
      {31, {application, "the job used a bad GPU address"}},
      {43, {harmless, "a job was stopped after its own fault"}},
      {45, {follows_another, "clean-up after a job was killed"}},
      {46, {needs_reset, "the GPU stopped processing"}},
      {48, {needs_reset, "a double-bit memory error"}},
      {62, {needs_reset, "a micro-controller halted"}},
      {63, {harmless, "a memory row was marked for remapping"}},
      {64, {needs_reset, "a memory row could not be remapped"}},
      {79, {needs_reboot, "the GPU has fallen off the bus"}},
      {92, {harmless, "many corrected memory errors"}},
      {93, {harmless, "the InfoROM's wear limit was passed"}},
      {94, {application, "a memory error that hit only one job"}},
      {95, {needs_reset, "a memory error that was not contained"}},
      {109, {needs_reset, "a context switch timed out"}},
      {110, {needs_reset, "a security fault"}},
      {119, {needs_reset, "the GPU's firmware did not answer"}},
      {120, {needs_reset, "the GPU's firmware failed"}},
      {136, {needs_reset, "a link failed to train"}},
      {140, {needs_reset, "a memory error that was not recovered"}},
      {143, {needs_reset, "the GPU failed to start"}},
      {154, {follows_another, "the recovery that another Xid needs"}},
      {155, {needs_reset, "an NVLink was taken down"}},
      {156, {needs_reset, "a part of the GPU was retired"}},
      {158, {needs_reset, "the GPU timed out for good"}}};
  return xids;
}

struct XidClassWords {
  const char* name;
  const char* remedy;
};

const std::map<XidClass, XidClassWords> class_words = {
    {XidClass::application, {"application", "restart the job"}},
    {XidClass::harmless, {"harmless", "nothing to do"}},
    {XidClass::follows_another, {"follows_another", "go by the other Xids, if any"}},
    {XidClass::needs_reset, {"needs_reset", "reset the GPU, or replace the host"}},
    {XidClass::needs_reboot, {"needs_reboot", "reboot or replace the host"}},
    {XidClass::unknown, {"unknown", "look it up in NVIDIA's Xid catalogue"}}};

// Xid 154 reads "... changed from 0x0 (None) to 0x4 (Drain and Reset)".
XidClass class_of_recovery(const std::string& message) {
  const std::size_t last = message.rfind(" to 0x");
  const std::string action = to_lower(message.substr(last == std::string::npos ? 0 : last));
  if (contains(action, "reboot")) return XidClass::needs_reboot;
  if (contains(action, "reset")) return XidClass::needs_reset;
  return contains(action, "(none)") ? XidClass::follows_another : XidClass::unknown;
}

bool is_nvlink_xid(int number) { return number == 74 || (number >= 144 && number <= 150); }

}  // namespace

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

XidClass class_of_xid(int number, bool from_switch, const std::string& message) {
  if (from_switch || is_nvlink_xid(number)) {
    const std::string words = replace_all(to_lower(message), "-", "");
    if (contains(words, "nonfatal")) return XidClass::harmless;
    return contains(words, "fatal") ? XidClass::needs_reset : XidClass::unknown;
  }
  if (number == 154) return class_of_recovery(message);
  if (number == 94 && contains(message, "RST: Yes")) return XidClass::needs_reset;
  const auto known = known_xids().find(number);
  return known == known_xids().end() ? XidClass::unknown : known->second.xid_class;
}

bool condemns_host(XidClass xid_class) {
  return xid_class == XidClass::needs_reset || xid_class == XidClass::needs_reboot;
}

std::string to_string(XidClass xid_class) { return class_words.at(xid_class).name; }

std::string name_of(const XidEvent& event) {
  if (event.number == 0) return "a driver error";
  return (event.from_switch ? "SXid " : "Xid ") + std::to_string(event.number);
}

std::string meaning_of(const XidEvent& event) {
  if (event.number == 0) return event.message;
  if (event.from_switch) return "an NVSwitch error";
  if (is_nvlink_xid(event.number)) return "an NVLink error";
  const auto known = known_xids().find(event.number);
  return known == known_xids().end() ? "" : known->second.meaning;
}

std::string remedy_for(XidClass xid_class) { return class_words.at(xid_class).remedy; }

}  // namespace shakedown
