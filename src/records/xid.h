#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shakedown {

enum class XidClass {
  // The host is sound.
  application,
  harmless,
  follows_another,
  // The host is unfit until then.
  needs_reset,
  needs_reboot,
  // Not in our list, or an NVLink error whose line does not say whether it is fatal.
  unknown,
};

struct XidEvent {
  // 0 where the driver reports a lost GPU without an Xid.
  int number = 0;
  // An NVSwitch's SXid, which has numbers of its own.
  bool from_switch = false;
  XidClass xid_class = XidClass::unknown;
  // The launcher's label or the system log's host name, if any.
  std::string host;
  // As "0000:4a:00".
  std::string pci_address;
  // Whichever the line has. A date without a zone is taken as UTC; one without a year is unknown.
  std::optional<double> unix_time_s;
  std::optional<double> since_boot_s;
  // What follows the number.
  std::string message;
};

struct XidLog {
  // In file order, with repeats.
  std::vector<XidEvent> events;
};

XidClass class_of_xid(int number, bool from_switch, const std::string& message);
bool condemns_host(XidClass xid_class);
// "application", "needs_reset".
std::string to_string(XidClass xid_class);
// "Xid 79", "SXid 12028" or "a driver error".
std::string name_of(const XidEvent& event);
// "the GPU has fallen off the bus". Empty where we have no words for it.
std::string meaning_of(const XidEvent& event);
// "reset the GPU, or replace the host".
std::string remedy_for(XidClass xid_class);

}  // namespace shakedown
