#include "stages/fabric/host/survey.h"

#include <algorithm>
#include <mutex>

#include "core/json.h"
#include "core/text.h"
#include "os/own_addresses.h"

namespace shakedown::fabric {
namespace {

std::string sysfs_text(const os::Path& path) {
  return std::string(trim(os::read_file(path).value_or("")));
}

std::vector<os::Path> entries_of(const os::Path& folder) {
  std::error_code absent;
  std::vector<os::Path> entries(std::filesystem::directory_iterator(folder, absent), {});
  std::ranges::sort(entries, [](const os::Path& left, const os::Path& right) {
    return natural_less(left.string(), right.string());
  });
  return entries;
}

Counters read_counters(const os::Path& folder, const std::vector<std::string>& files) {
  Counters counters;
  for (const std::string& file : files) {
    if (const auto count = parse_integer(sysfs_text(folder / file)); count >= 0) {
      counters[file] = static_cast<std::uint64_t>(*count);
    }
  }
  return counters;
}

// Bridges for containers, tunnels and the like, which no provider's cable ends at.
bool is_made_by_software(const os::Path& folder) {
  constexpr std::int64_t ethernet = 1;
  constexpr std::int64_t infiniband = 32;
  constexpr unsigned long without_arp = 0x80;
  const std::optional<std::int64_t> type = parse_integer(sysfs_text(folder / "type"));
  const bool carries_packets = type.value_or(0) == ethernet || type.value_or(0) == infiniband;
  const std::string event = sysfs_text(folder / "uevent");
  const unsigned long flags = std::strtoul(sysfs_text(folder / "flags").c_str(), nullptr, 16);
  return os::is_host_internal(folder.filename().string()) || !carries_packets ||
         (flags & without_arp) != 0 || std::filesystem::exists(folder / "tun_flags") ||
         contains(event, "DEVTYPE=bridge") || contains(event, "DEVTYPE=vxlan") ||
         contains(event, "DEVTYPE=geneve");
}

Ports read_interfaces(const std::string& peer) {
  const std::optional<std::string> main = os::interface_towards(peer);
  const std::vector<os::OwnAddress> addresses = os::list_own_addresses();
  Ports ports;
  for (const os::Path& folder : entries_of("/sys/class/net")) {
    Port port{.name = folder.filename(), .folder = folder};
    port.is_main = port.name == main;
    if (!port.is_main && is_made_by_software(folder)) continue;
    port.is_up = sysfs_text(folder / "carrier") == "1";
    port.state = port.is_up ? "up" : "down";
    // The kernel lists IPv4 first.
    const auto own = std::ranges::find(addresses, port.name, &os::OwnAddress::interface);
    if (own != addresses.end()) {
      port.address = own->text;
      port.subnet = own->subnet;
    }
    port.downs = read_counters(folder, {"carrier_down_count"});
    ports.push_back(std::move(port));
  }
  return ports;
}

}  // namespace

Ports read_rdma_ports(const os::Path& folder) {
  Ports ports;
  for (const os::Path& adapter : entries_of(folder)) {
    for (const os::Path& own : entries_of(adapter / "ports")) {
      Port port{.name = adapter.filename(), .folder = own, .is_rdma = true};
      if (own.filename() != "1") port.name += ":" + own.filename().string();
      const std::string state = sysfs_text(own / "state");
      port.is_up = state.starts_with("4:");
      port.state = state + ", " + sysfs_text(own / "phys_state");
      // "400 Gb/sec (4X NDR)"
      const std::string rate = sysfs_text(own / "rate");
      if (const auto gigabits = parse_finite(rate.substr(0, rate.find(' '))); gigabits > 0) {
        port.rate = Bandwidth{*gigabits * 1e9};
      }
      port.guid = sysfs_text(adapter / "node_guid");
      port.downs = read_counters(own, {"counters/link_downed"});
      port.errors = read_counters(
          own, {"counters/symbol_error", "counters/port_rcv_errors", "counters/link_error_recovery",
                "counters/local_link_integrity_errors"});
      ports.push_back(std::move(port));
    }
  }
  return ports;
}

Json survey_ports(const Json& arguments) {
  static std::mutex mutex;
  static std::map<std::string, Counters> last_read;
  const std::scoped_lock lock(mutex);
  Ports ports = read_interfaces(arguments.at("peer"));
  std::ranges::move(read_rdma_ports("/sys/class/infiniband"), std::back_inserter(ports));
  for (Port& port : ports) {
    Counters now = port.errors;
    now.insert(port.downs.begin(), port.downs.end());
    port.earlier = std::exchange(last_read[port.folder], std::move(now));
  }
  return ports;
}

}  // namespace shakedown::fabric
