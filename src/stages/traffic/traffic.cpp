#include "stages/traffic/traffic.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/json.h"
#include "fleet/all_hosts.h"
#include "os/progress.h"
#include "stages/traffic/exchange.h"

namespace shakedown::traffic {
namespace {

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
  counts_ = Json(*replies).get<std::vector<HostTraffic>>();
  return attribute_traffic(hosts_, counts_, rules);
}

std::optional<bool> TrafficWatch::hosts_exchanged_data(const job::JobResult& result) const {
  const StepLog& log = result.run.log;
  if (!result.under_way_at || !log.failures.empty()) return std::nullopt;
  return traffic::hosts_exchanged_data(counts_, counted_at_ - *result.under_way_at,
                                       log.records.size());
}

std::optional<std::vector<Json>> TrafficWatch::ask_every_host(const std::string& task) {
  const auto no_arguments = [](std::size_t) { return Json::object(); };
  try {
    return fleet::ask_all_hosts(fleet_, hosts_, task, no_arguments, Seconds{30})
        .get<std::vector<Json>>();
  } catch (const Error& error) {
    os::progress::warn(std::string("this run's traffic is unknown: ") + error.what());
    return std::nullopt;
  }
}

}  // namespace shakedown::traffic
