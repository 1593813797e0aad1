#include "stages/monitor/host/counters.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "core/text.h"
#include "os/own_addresses.h"

namespace shakedown::monitor {
namespace {

struct PortCounter {
  const char* name;
  Signal signal;
  double scale = 1;
  std::uint64_t ceiling = UINT64_MAX;
};

constexpr std::array<PortCounter, 8> efa_port_counters{{
    {"tx_bytes", Signal::efa_sent_bytes},
    {"rx_bytes", Signal::efa_received_bytes},
    {"rdma_read_bytes", Signal::efa_rdma_bytes},
    {"rdma_write_bytes", Signal::efa_rdma_bytes},
    {"rx_drops", Signal::efa_drops},
    {"retrans_pkts", Signal::efa_retransmits},
    {"retrans_timeout_events", Signal::efa_timeouts},
    {"unresponsive_remote_events", Signal::efa_timeouts},
}};

// Data is counted in words of four bytes.
constexpr std::array<PortCounter, 6> infiniband_port_counters{{
    {"port_xmit_data", Signal::ib_sent_bytes, 4, UINT32_MAX},
    {"port_rcv_data", Signal::ib_received_bytes, 4, UINT32_MAX},
    {"port_xmit_wait", Signal::ib_waits, 1, UINT32_MAX},
    {"port_xmit_discards", Signal::ib_discards, 1, UINT16_MAX},
    {"symbol_error", Signal::ib_errors, 1, UINT16_MAX},
    {"link_downed", Signal::ib_errors, 1, UINT8_MAX},
}};

std::optional<std::uint64_t> counter_value(std::string_view text) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data(), end, value);
  return failure == std::errc{} && rest == end ? std::optional(value) : std::nullopt;
}

void read_interface_counters(std::string_view table, const std::vector<std::string>& interfaces,
                             CounterReadings& readings) {
  constexpr std::array<std::pair<std::size_t, Signal>, 4> columns{{{0, Signal::received_bytes},
                                                                   {3, Signal::drops},
                                                                   {8, Signal::sent_bytes},
                                                                   {11, Signal::drops}}};
  for (const std::string_view line : split(table, '\n')) {
    const std::size_t colon = line.rfind(':');
    const std::string name{trim(line.substr(0, colon))};
    if (colon == std::string_view::npos || std::ranges::count(interfaces, name) == 0) continue;
    const std::vector<std::string_view> fields = split_words(line.substr(colon + 1));
    for (const auto& [column, signal] : columns) {
      const auto value = column < fields.size() ? counter_value(fields[column]) : std::nullopt;
      if (value) readings[name + " " + std::to_string(column)] = {signal, *value};
    }
  }
}

// A line of names, then a line of values.
void read_tcp_counters(std::string_view table, CounterReadings& readings) {
  std::vector<std::vector<std::string_view>> rows;
  for (const std::string_view line : split(table, '\n')) {
    if (line.starts_with("Tcp:")) rows.push_back(split_words(line));
  }
  if (rows.size() != 2 || rows[0].size() != rows[1].size()) return;
  for (std::size_t i = 0; i < rows[0].size(); ++i) {
    const std::optional<std::uint64_t> value = counter_value(rows[1][i]);
    if (!value) continue;
    if (rows[0][i] == "OutSegs") readings["OutSegs"] = {Signal::tcp_segments, *value};
    if (rows[0][i] == "RetransSegs") readings["RetransSegs"] = {Signal::tcp_retransmits, *value};
  }
}

bool is_routable_address(const sockaddr* address) {
  if (address == nullptr) return false;
  if (address->sa_family != AF_INET6) return address->sa_family == AF_INET;
  return !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

}  // namespace

std::vector<std::string> traffic_interfaces() {
  ifaddrs* all = nullptr;
  if (::getifaddrs(&all) != 0) return {};
  std::set<std::string> names;
  for (const ifaddrs* one = all; one != nullptr; one = one->ifa_next) {
    // An alias is "eth0:1".
    const std::string name{split(one->ifa_name, ':').front()};
    if (is_routable_address(one->ifa_addr) && (one->ifa_flags & IFF_LOOPBACK) == 0 &&
        !os::is_host_internal(name))
      names.insert(name);
  }
  ::freeifaddrs(all);
  return {names.begin(), names.end()};
}

HostCounters::HostCounters(const os::Path& root, std::vector<std::string> interfaces)
    : proc_net_(root / "proc/net"), interfaces_(std::move(interfaces)) {
  for (const std::string& interface : interfaces_) {
    if (DriverCounters driver{interface}; driver.has_any()) drivers_.push_back(std::move(driver));
  }
  std::error_code absent;
  for (const auto& device :
       std::filesystem::directory_iterator(root / "sys/class/infiniband", absent))
    find_port_files(device.path());
}

void HostCounters::find_port_files(const os::Path& device) {
  std::error_code absent;
  const auto add = [&](const os::Path& folder, const auto& counters) {
    for (const PortCounter& counter : counters) {
      if (!std::filesystem::exists(folder / counter.name, absent)) continue;
      port_files_.push_back(
          {folder / counter.name, counter.signal, counter.scale, counter.ceiling});
    }
  };
  for (const auto& port : std::filesystem::directory_iterator(device / "ports", absent)) {
    // Other drivers have hw_counters too, some of the same names, but not this one.
    if (std::filesystem::exists(port.path() / "hw_counters/rx_drops", absent)) {
      add(port.path() / "hw_counters", efa_port_counters);
    } else {
      add(port.path() / "counters", infiniband_port_counters);
    }
  }
}

CounterReadings HostCounters::read() const {
  CounterReadings readings;
  read_interface_counters(os::read_file(proc_net_ / "dev").value_or(""), interfaces_, readings);
  read_tcp_counters(os::read_file(proc_net_ / "snmp").value_or(""), readings);
  for (const DriverCounters& driver : drivers_) driver.read(readings);
  std::set<Signal> stuck;
  for (const PortFile& file : port_files_) {
    const auto value = counter_value(trim(os::read_file(file.path).value_or("")));
    if (value) readings[file.path.string()] = {file.signal, *value, file.scale};
    if (value == file.ceiling) stuck.insert(file.signal);
  }
  std::erase_if(readings, [&](const auto& entry) { return stuck.contains(entry.second.signal); });
  return readings;
}

}  // namespace shakedown::monitor
