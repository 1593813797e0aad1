#include "stages/monitor/host/driver_counters.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <vector>

namespace shakedown::monitor {
namespace {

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

}  // namespace

DriverCounters::DriverCounters(std::string interface)
    : interface_(std::move(interface)), socket_(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {}

bool DriverCounters::ask(void* request) const {
  ifreq call{};
  interface_.copy(call.ifr_name, IFNAMSIZ - 1);
  call.ifr_data = static_cast<char*>(request);
  return ::ioctl(socket_.get(), SIOCETHTOOL, &call) == 0;
}

std::uint32_t DriverCounters::count() const {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  return ask(&driver) ? driver.n_stats : 0;
}

std::map<std::size_t, std::pair<std::string, Signal>> DriverCounters::wanted() const {
  const std::uint32_t entries = count();
  const std::array<std::uint32_t, 3> header{ETHTOOL_GSTRINGS, ETH_SS_STATS, entries};
  std::vector<char> names = ethtool_request(header, entries, ETH_GSTRING_LEN);
  std::map<std::size_t, std::pair<std::string, Signal>> found;
  if (entries == 0 || !ask(names.data())) return found;
  for (std::size_t i = 0; i < entries; ++i) {
    const char* start = &names[sizeof header + i * ETH_GSTRING_LEN];
    const std::string_view name{start, ::strnlen(start, ETH_GSTRING_LEN)};
    for (const auto& [allowance, signal] : ena_allowances) {
      if (name == allowance) found[i] = {interface_ + " " + std::string(name), signal};
    }
  }
  return found;
}

void DriverCounters::read(CounterReadings& readings) const {
  const std::uint32_t entries = count();
  const auto places = wanted();
  const std::array<std::uint32_t, 2> header{ETHTOOL_GSTATS, entries};
  std::vector<char> values = ethtool_request(header, entries, sizeof(std::uint64_t));
  if (!ask(values.data()) || std::memcmp(values.data(), &header, sizeof header) != 0) return;
  for (const auto& [place, counter] : places) {
    if (place >= entries) continue;
    CounterReading reading{counter.second};
    std::memcpy(&reading.value, &values[sizeof header + place * sizeof reading.value],
                sizeof reading.value);
    readings[counter.first] = reading;
  }
}

}  // namespace shakedown::monitor
