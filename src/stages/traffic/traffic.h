#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/cost.h"
#include "stage/stage.h"

namespace shakedown::traffic {

struct PeerTraffic {
  std::string peer;
  // The end's port that is not ephemeral, or 0.
  int port = 0;
  std::uint64_t sent = 0;
  std::uint64_t retransmitted = 0;
  std::uint64_t received = 0;
  // How long before the end of the count its last data came.
  std::optional<double> received_ago_s;
};
SHAKEDOWN_FIELDS(PeerTraffic, peer, port, sent, retransmitted, received, received_ago_s)

// All of a host's TCP traffic with other machines, but for the agent's own ssh connection.
struct HostTraffic {
  std::vector<std::string> addresses;
  std::vector<PeerTraffic> peers;
  std::uint64_t unexplained_bytes = 0;
  // Over RDMA, which passes the kernel by. Unknown where a fabric has no counters that we read.
  std::optional<double> fabric_bytes = 0;
};
SHAKEDOWN_FIELDS(HostTraffic, addresses, peers, unexplained_bytes, fabric_bytes)

// Whether data linked all of these hosts within the last `span` of their counting, in which the
// job made `steps` steps. Unknown for one machine, and where data may have gone unseen.
std::optional<bool> hosts_exchanged_data(const std::vector<HostTraffic>& counts, Seconds span,
                                         std::size_t steps);

// What the user knows of a peer. The first rule that fits, and says something, counts.
struct PeerRule {
  // Either may be left out. An address may end in '*'.
  std::optional<std::string> address;
  std::optional<int> port;
  std::optional<std::string> zone;
  std::optional<std::string> purpose;
};

// `counts` has an entry for each of `hosts`.
Traffic attribute_traffic(const Hosts& hosts, const std::vector<HostTraffic>& counts,
                          const std::vector<PeerRule>& rules);

// It has only the hosts' tasks, which count bytes beside the other stages and the job.
stage::Stage traffic_stage();

// Counts the hosts' traffic from now on. A host that cannot count never stops a run: the traffic
// is then unknown, with a warning.
class TrafficWatch {
 public:
  TrafficWatch(fleet::Fleet& fleet, Hosts hosts);
  std::optional<Traffic> finish(const std::vector<PeerRule>& rules);
  // After that: whether data linked the hosts while this run was stepping.
  std::optional<bool> hosts_exchanged_data(const job::JobResult& result) const;

 private:
  std::optional<Json> ask_every_host(const std::string& task);

  fleet::Fleet& fleet_;
  Hosts hosts_;
  bool is_counting_;
  std::vector<HostTraffic> counts_;
  Seconds counted_at_{0};
};

}  // namespace shakedown::traffic
