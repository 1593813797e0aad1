#include "stages/traffic/traffic.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/json.h"
#include "fleet/all_hosts.h"
#include "os/progress.h"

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

bool rule_fits(const PeerRule& rule, const PeerTraffic& traffic) {
  const std::string address = rule.address.value_or("*");
  const bool same_peer = address.ends_with('*')
                             ? traffic.peer.starts_with(address.substr(0, address.size() - 1))
                             : traffic.peer == address;
  return same_peer && rule.port.value_or(traffic.port) == traffic.port;
}

std::optional<std::string> ruled(const std::vector<PeerRule>& rules, const PeerTraffic& traffic,
                                 std::optional<std::string> PeerRule::*fact) {
  for (const PeerRule& rule : rules) {
    if (rule.*fact && rule_fits(rule, traffic)) return rule.*fact;
  }
  return std::nullopt;
}

std::string usual_purpose(int port, bool between_job_hosts) {
  // Lustre and NFS; Prometheus, its node exporter and DCGM's; etcd, and torchrun's defaults.
  static const std::map<int, std::string> by_port = {
      {988, "storage"},     {2049, "storage"},    {9090, "monitoring"},  {9100, "monitoring"},
      {9400, "monitoring"}, {2379, "rendezvous"}, {29400, "rendezvous"}, {29500, "rendezvous"}};
  const auto known = by_port.find(port);
  return known != by_port.end() ? known->second : between_job_hosts ? "job" : "other";
}

}  // namespace

Traffic attribute_traffic(const Hosts& hosts, const std::vector<HostTraffic>& counts,
                          const std::vector<PeerRule>& rules) {
  std::map<std::string, const Host*> host_at;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    for (const std::string& address : counts[i].addresses) host_at[address] = &hosts[i];
  }
  using Zone = std::optional<std::string>;
  using Way = std::tuple<Zone, Zone, std::string>;
  std::map<Way, Flow> flows;
  std::map<Way, std::uint64_t> arrived;
  const auto add = [&](const Flow& part) {
    if (part.bytes == 0) return;
    Flow& flow = flows[{part.from, part.to, part.purpose}];
    flow = {part.from, part.to, part.purpose, flow.bytes + part.bytes,
            flow.retransmitted_bytes + part.retransmitted_bytes};
  };
  Traffic traffic;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    traffic.unexplained_bytes += counts[i].unexplained_bytes;
    for (const PeerTraffic& with : counts[i].peers) {
      const auto peer = host_at.find(with.peer);
      const bool is_ours = peer != host_at.end();
      const Zone zone = is_ours ? peer->second->zone : ruled(rules, with, &PeerRule::zone);
      const std::string purpose =
          ruled(rules, with, &PeerRule::purpose).value_or(usual_purpose(with.port, is_ours));
      add({hosts[i].zone, zone, purpose, with.sent, with.retransmitted});
      if (is_ours) arrived[{zone, hosts[i].zone, purpose}] += with.received;
      if (!is_ours) add({zone, hosts[i].zone, purpose, with.received});
    }
  }
  // The kernel wipes the counts of a socket that is aborted, so the other end may know of more.
  for (const auto& [way, bytes] : arrived) {
    const auto& [from, to, purpose] = way;
    const std::uint64_t sent = flows.contains(way) ? flows.at(way).bytes : 0;
    add({from, to, purpose, std::max(bytes, sent) - sent});
  }
  for (const auto& [key, flow] : flows) traffic.flows.push_back(flow);
  return traffic;
}

TrafficWatch::TrafficWatch(fleet::Fleet& fleet, Hosts hosts)
    : fleet_(fleet),
      hosts_(std::move(hosts)),
      is_counting_(ask_every_host("start_traffic_meter").has_value()) {}

std::optional<Traffic> TrafficWatch::finish(const std::vector<PeerRule>& rules) {
  const auto replies = is_counting_ ? ask_every_host("stop_traffic_meter") : std::nullopt;
  if (!replies) return std::nullopt;
  counted_at_ = os::steady_now();
  counts_ = replies->get<std::vector<HostTraffic>>();
  return attribute_traffic(hosts_, counts_, rules);
}

std::optional<bool> TrafficWatch::hosts_exchanged_data(const job::JobResult& result) const {
  const StepLog& log = result.run.log;
  if (!result.under_way_at || !log.failures.empty()) return std::nullopt;
  return traffic::hosts_exchanged_data(counts_, counted_at_ - *result.under_way_at,
                                       log.records.size());
}

std::optional<Json> TrafficWatch::ask_every_host(const std::string& task) {
  const auto no_arguments = [](std::size_t) { return Json::object(); };
  try {
    return fleet::ask_all_hosts(fleet_, hosts_, task, no_arguments, Seconds{30});
  } catch (const Error& error) {
    os::progress::warn(std::string("this run's traffic is unknown: ") + error.what());
    return std::nullopt;
  }
}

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
