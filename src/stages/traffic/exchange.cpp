#include "stages/traffic/exchange.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

namespace shakedown::traffic {
namespace {

// ARP, DNS and the like go through no TCP socket.
constexpr std::uint64_t background_bytes = 64 << 10;
constexpr std::uint64_t background_bytes_a_step = 1 << 10;

// ssh, Lustre, NFS, Slurm's daemons and the usual exporters.
bool serves_no_job(int port) {
  static const std::set<int> ports = {22, 988, 2049, 6817, 6818, 9090, 9100, 9400};
  return ports.contains(port);
}

using HostByAddress = std::map<std::string, std::size_t>;

// An address that several hosts have, such as a container bridge's, tells nothing.
HostByAddress hosts_by_own_address(const std::vector<HostTraffic>& counts) {
  HostByAddress owners;
  std::set<std::string> shared;
  for (std::size_t host = 0; host < counts.size(); ++host) {
    for (const std::string& address : counts[host].addresses) {
      if (owners.try_emplace(address, host).first->second != host) shared.insert(address);
    }
  }
  for (const std::string& address : shared) owners.erase(address);
  return owners;
}

bool tcp_links_all(const std::vector<HostTraffic>& counts, const HostByAddress& owners,
                   Seconds span) {
  std::vector<std::vector<std::size_t>> neighbours(counts.size());
  for (std::size_t host = 0; host < counts.size(); ++host) {
    for (const PeerTraffic& with : counts[host].peers) {
      const auto peer = owners.find(with.peer);
      const bool is_recent = with.received_ago_s && *with.received_ago_s <= span.count();
      if (peer == owners.end() || !is_recent || serves_no_job(with.port)) continue;
      neighbours[host].push_back(peer->second);
      neighbours[peer->second].push_back(host);
    }
  }
  std::set<std::size_t> reached = {0};
  for (std::vector<std::size_t> next = {0}; !next.empty();) {
    const std::size_t host = next.back();
    next.pop_back();
    for (const std::size_t peer : neighbours[host]) {
      if (reached.insert(peer).second) next.push_back(peer);
    }
  }
  return reached.size() == counts.size();
}

}  // namespace

std::optional<bool> hosts_exchanged_data(const std::vector<HostTraffic>& counts, Seconds span,
                                         std::size_t steps) {
  const HostByAddress owners = hosts_by_own_address(counts);
  std::set<std::size_t> distinct;
  for (const auto& [address, host] : owners) distinct.insert(host);
  if (counts.size() < 2 || distinct.size() < counts.size()) return std::nullopt;
  if (tcp_links_all(counts, owners, span)) return true;
  // RDMA's counters name no peer, but ranks that use it have first met over TCP.
  const auto used_fabric = [](const HostTraffic& host) { return host.fabric_bytes > 0; };
  if (std::ranges::all_of(counts, used_fabric) && tcp_links_all(counts, owners, Seconds::max())) {
    return true;
  }
  const auto may_hide_data = [&](const HostTraffic& host) {
    return host.fabric_bytes != 0 ||
           host.unexplained_bytes > background_bytes + steps * background_bytes_a_step;
  };
  return std::ranges::any_of(counts, may_hide_data) ? std::nullopt : std::optional(false);
}

}  // namespace shakedown::traffic
