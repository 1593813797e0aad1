#include "stages/monitor/host/counters.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <set>
#include <vector>

#include "core/text.h"
#include "os/own_addresses.h"

namespace shakedown::monitor {
namespace {

// A counter that fell has wrapped at 32 or 64 bits only if that fits its pace so far. A reset
// taken for a wrap would invent gigabytes.
std::optional<std::uint64_t> growth_of_counter(std::uint64_t before, std::uint64_t now,
                                               std::uint64_t largest_so_far) {
  if (now >= before) return now - before;
  const std::uint64_t wrapped = before > UINT32_MAX ? now - before : (now - before) & UINT32_MAX;
  return wrapped / 2 < largest_so_far ? std::optional(wrapped) : std::nullopt;
}

const std::vector<PortFile> efa_port_counters{
    {"tx_bytes", Signal::efa_sent_bytes},
    {"rx_bytes", Signal::efa_received_bytes},
    {"rdma_read_bytes", Signal::efa_rdma_bytes},
    {"rdma_write_bytes", Signal::efa_rdma_bytes},
    {"rx_drops", Signal::efa_drops},
    {"retrans_pkts", Signal::efa_retransmits},
    {"retrans_timeout_events", Signal::efa_timeouts},
    {"unresponsive_remote_events", Signal::efa_timeouts},
};

// Data is counted in words of four bytes.
const std::vector<PortFile> infiniband_port_counters{
    {"port_xmit_data", Signal::ib_sent_bytes, 4, UINT32_MAX},
    {"port_rcv_data", Signal::ib_received_bytes, 4, UINT32_MAX},
    {"port_xmit_wait", Signal::ib_waits, 1, UINT32_MAX},
    {"port_xmit_discards", Signal::ib_discards, 1, UINT16_MAX},
    {"symbol_error", Signal::ib_errors, 1, UINT16_MAX},
    {"link_downed", Signal::ib_errors, 1, UINT8_MAX},
};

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

constexpr std::array<std::pair<std::string_view, Signal>, 5> ena_allowances{{
    {"bw_in_allowance_exceeded", Signal::ena_bandwidth_exceeded},
    {"bw_out_allowance_exceeded", Signal::ena_bandwidth_exceeded},
    {"pps_allowance_exceeded", Signal::ena_packets_exceeded},
    {"conntrack_allowance_exceeded", Signal::ena_connections_exceeded},
    {"linklocal_allowance_exceeded", Signal::ena_link_local_exceeded},
}};

// The kernel writes as many entries as the driver has by then, whatever room it was told of.
constexpr std::size_t spare_driver_entries = 4096;

template <typename Header>
std::vector<char> ethtool_request(const Header& header, std::size_t entries, std::size_t each) {
  std::vector<char> request(sizeof header + (entries + spare_driver_entries) * each);
  std::memcpy(request.data(), &header, sizeof header);
  return request;
}

// ENA's allowance counters, as `ethtool -S` gets them, without a process for each reading. Their
// places among the driver's counters move when its queues change, so the names are read each time.
CounterReadings read_driver_counters(const os::Descriptor& socket, const std::string& interface) {
  const auto ask = [&](void* request) {
    ifreq call{};
    interface.copy(call.ifr_name, IFNAMSIZ - 1);
    call.ifr_data = static_cast<char*>(request);
    return ::ioctl(socket.get(), SIOCETHTOOL, &call) == 0;
  };
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  if (!ask(&driver) || driver.n_stats == 0) return {};
  const std::array<std::uint32_t, 3> of_names{ETHTOOL_GSTRINGS, ETH_SS_STATS, driver.n_stats};
  const std::array<std::uint32_t, 2> of_values{ETHTOOL_GSTATS, driver.n_stats};
  std::vector<char> names = ethtool_request(of_names, driver.n_stats, ETH_GSTRING_LEN);
  std::vector<char> values = ethtool_request(of_values, driver.n_stats, sizeof(std::uint64_t));
  if (!ask(names.data()) || !ask(values.data()) ||
      std::memcmp(values.data(), &of_values, sizeof of_values) != 0) {
    return {};
  }
  CounterReadings readings;
  for (std::size_t i = 0; i < driver.n_stats; ++i) {
    const char* start = &names[sizeof of_names + i * ETH_GSTRING_LEN];
    const std::string_view name{start, ::strnlen(start, ETH_GSTRING_LEN)};
    for (const auto& [allowance, signal] : ena_allowances) {
      if (name != allowance) continue;
      std::uint64_t value = 0;
      std::memcpy(&value, &values[sizeof of_values + i * sizeof value], sizeof value);
      readings[interface + " " + std::string(name)] = {signal, value};
    }
  }
  return readings;
}

}  // namespace

std::map<Signal, double> CounterGrowth::advance(const CounterReadings& readings) {
  std::map<Signal, double> growth;
  std::set<Signal> unknown;
  std::erase_if(earlier_, [&](const auto& entry) {
    const bool is_gone = !readings.contains(entry.first);
    if (is_gone) unknown.insert(entry.second.reading.signal);
    return is_gone;
  });
  bool saw_reset = false;
  for (const auto& [name, reading] : readings) {
    const auto [entry, is_new] = earlier_.try_emplace(name, Earlier{reading});
    Earlier& earlier = entry->second;
    const auto grown =
        growth_of_counter(earlier.reading.value, reading.value, earlier.largest_growth);
    earlier = {reading, std::max(earlier.largest_growth, grown.value_or(0))};
    saw_reset = saw_reset || !grown;
    if (is_new || !grown) unknown.insert(reading.signal);
    growth[reading.signal] += static_cast<double>(grown.value_or(0)) * reading.scale;
  }
  resets_ += saw_reset ? 1 : 0;
  for (const Signal signal : unknown) growth.erase(signal);
  return growth;
}

std::vector<std::string> traffic_interfaces() try {
  std::set<std::string> names;
  // Also those that are down: the list is made once, and a link that flaps comes back.
  for (const os::OwnAddress& own : os::list_own_addresses(true)) {
    const bool is_link_local = own.text.starts_with("fe80:");
    // An alias is "eth0:1".
    if (!own.is_loopback && !is_link_local && !os::is_host_internal(own.interface))
      names.emplace(split(own.interface, ':').front());
  }
  return {names.begin(), names.end()};
} catch (const Error&) {
  return {};
}

HostCounters::HostCounters(const os::Path& root, std::vector<std::string> interfaces)
    : proc_net_(root / "proc/net"),
      interfaces_(std::move(interfaces)),
      socket_(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  for (const std::string& interface : interfaces_) {
    if (!read_driver_counters(socket_, interface).empty()) ena_interfaces_.push_back(interface);
  }
  std::error_code absent;
  for (const auto& device :
       std::filesystem::directory_iterator(root / "sys/class/infiniband", absent)) {
    for (const auto& port : std::filesystem::directory_iterator(device.path() / "ports", absent)) {
      // Other drivers have hw_counters too, some of the same names, but not this one.
      const bool is_efa = std::filesystem::exists(port.path() / "hw_counters/rx_drops", absent);
      for (PortFile file : is_efa ? efa_port_counters : infiniband_port_counters) {
        file.path = port.path() / (is_efa ? "hw_counters" : "counters") / file.path;
        if (std::filesystem::exists(file.path, absent)) port_files_.push_back(file);
      }
    }
  }
}

CounterReadings HostCounters::read() const {
  CounterReadings readings;
  read_interface_counters(os::read_file(proc_net_ / "dev").value_or(""), interfaces_, readings);
  read_tcp_counters(os::read_file(proc_net_ / "snmp").value_or(""), readings);
  for (const std::string& name : ena_interfaces_)
    readings.merge(read_driver_counters(socket_, name));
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
