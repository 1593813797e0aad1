#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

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

Json start_traffic_meter(const Json& arguments);
// Gives the HostTraffic since the start.
Json stop_traffic_meter(const Json& arguments);

}  // namespace shakedown::traffic
