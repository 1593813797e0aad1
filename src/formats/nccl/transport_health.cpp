#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/hardware.h"
#include "core/text.h"
#include "formats/nccl/transport.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// The most that any of a host's processes found: a launcher may give each its own.
std::vector<NcclProcess> fabric_devices_by_host(const NcclLog& log) {
  std::vector<NcclProcess> hosts;
  for (const NcclProcess& process : log.processes) {
    if (!process.devices || transport::is_tcp(process.transport) ||
        process.transport == transport::unknown) {
      continue;
    }
    if (hosts.empty() || hosts.back().host != process.host) hosts.push_back(process);
    NcclProcess& host = hosts.back();
    if (host.platform.empty()) host.platform = process.platform;
    host.devices = std::max(host.devices, process.devices);
    host.local_ranks = std::max(host.local_ranks, process.local_ranks);
  }
  return hosts;
}

// "4 EFA devices, where other hosts have 32", or nothing.
std::optional<std::string> device_shortage(const NcclProcess& host, int of_peers) {
  const int count = host.devices.value_or(0);
  const std::string found = counted(static_cast<std::size_t>(count),
                                    host.transport == transport::efa ? "EFA device" : "adapter");
  if (count < of_peers) return fmt::format("{}, where other hosts have {}", found, of_peers);
  const std::optional<InstanceType> type = find_instance_type(host.platform);
  if (!type || !type->published || host.transport != transport::efa) return std::nullopt;
  // A job that is given a part of a host is given that part of its devices.
  const int part =
      host.local_ranks > 0 ? std::min(host.local_ranks, type->accelerators) : type->accelerators;
  if (count >= type->published->devices * part / type->accelerators) return std::nullopt;
  return fmt::format("{}, where a {} has {}", found, type->name, type->published->devices);
}

}  // namespace

std::vector<TransportFault> missing_fabric_devices(const NcclLog& log) {
  const std::vector<NcclProcess> hosts = fabric_devices_by_host(log);
  // Types differ in their devices, so hosts are compared within one, if each has said its own.
  const bool by_type = std::ranges::count(hosts, "", &NcclProcess::platform) == 0;
  const auto kind_of = [&](const NcclProcess& host) {
    return host.transport + " " + (by_type ? host.platform : "");
  };
  std::map<std::string, std::vector<int>> counts;
  for (const NcclProcess& host : hosts) counts[kind_of(host)].push_back(host.devices.value_or(0));
  std::map<std::string, int> expected;
  for (const auto& [kind, all] : counts) expected[kind] = device_count_to_expect(all).value_or(0);

  std::map<std::string, std::vector<std::string>> short_hosts;
  for (const NcclProcess& host : hosts) {
    if (const auto shortage = device_shortage(host, expected.at(kind_of(host)))) {
      short_hosts[*shortage].push_back(host.host);
    }
  }
  std::vector<TransportFault> faults;
  faults.reserve(short_hosts.size());
  for (const auto& [shortage, names] : short_hosts) {
    faults.push_back({names, fmt::format("on {}, NCCL found {}", list_briefly(names), shortage),
                      "check there, inside the job's container, that `ibv_devinfo` shows every "
                      "device with an active port; or replace the host"});
  }
  return faults;
}

std::vector<TransportFault> completion_errors(const NcclLog& log) {
  static const Regex peer_pattern(R"(from peer ([^\s<]+))");
  std::map<std::string, std::string> hosts_by_address;
  for (const NcclProcess& process : log.processes) {
    if (!process.address.empty()) hosts_by_address[process.address] = process.host;
  }
  // One bad host makes all its partners complain, so they are grouped by whom they name.
  std::map<std::string, std::pair<std::set<std::string>, std::string>> by_peer;
  for (const NcclProcess& process : log.processes) {
    if (!process.completion_error) continue;
    auto& [reporters, words] = by_peer[peer_pattern.search(*process.completion_error).text(1)];
    reporters.insert(process.host);
    if (words.empty()) words = *process.completion_error;
  }
  std::vector<TransportFault> faults;
  for (const auto& [peer, report] : by_peer) {
    TransportFault fault{.hosts = {report.first.begin(), report.first.end()}};
    fault.cause = "a transfer ended in a completion error on " + list_briefly(fault.hosts);
    if (const auto known = hosts_by_address.find(peer); known != hosts_by_address.end()) {
      fault.cause += fmt::format(", with {} ({}) at the other end", known->second, peer);
      fault.hosts.push_back(known->second);
    } else if (!peer.empty()) {
      fault.cause += ", with " + in_quotes(peer) + " at the other end";
    }
    fault.cause += "; NCCL said " + in_quotes(report.second);
    fault.next_step =
        "see whether the other end's process had ended first; if not, check both hosts' ports, "
        "cables and error counters";
    faults.push_back(std::move(fault));
  }
  std::ranges::stable_sort(faults, std::greater{},
                           [](const TransportFault& fault) { return fault.hosts.size(); });
  return faults;
}

}  // namespace shakedown::formats
