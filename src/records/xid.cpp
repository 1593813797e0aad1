#include "records/xid.h"

#include <map>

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

std::string to_string(XidClass xid_class) {
  using enum XidClass;
  static const std::map<XidClass, std::string> names = {
      {application, "application"},         {harmless, "harmless"},
      {follows_another, "follows_another"}, {needs_reset, "needs_reset"},
      {needs_reboot, "needs_reboot"},       {unknown, "unknown"}};
  return names.at(xid_class);
}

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

std::string remedy_for(XidClass xid_class) {
  using enum XidClass;
  static const std::map<XidClass, std::string> remedies = {
      {application, "restart the job"},
      {harmless, "nothing to do"},
      {follows_another, "go by the other Xids, if any"},
      {needs_reset, "reset the GPU, or replace the host"},
      {needs_reboot, "reboot or replace the host"},
      {unknown, "look it up in NVIDIA's Xid catalogue"}};
  return remedies.at(xid_class);
}

}  // namespace shakedown
