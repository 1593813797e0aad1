#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/host.h"
#include "records/nccl_log.h"
#include "records/transport.h"

namespace shakedown::formats {

struct TransportExpectation {
  // One of expectable_transports(). By default the hosts must agree, on something faster than TCP.
  std::optional<std::string> transport;
  // The placement asks for TCP. This overrules `transport`.
  bool declares_tcp = false;
  // The job's hosts, where they are known.
  Hosts hosts;
};

const std::vector<std::string>& expectable_transports();
// The environment takes NCCL off the fabric on purpose.
bool declares_tcp(const Environment& env);

// The hosts that wrote a line, with no state yet.
std::vector<HostTransport> transports_by_host(const NcclLog& log);
TransportProof prove_transport(const NcclLog& log, const TransportExpectation& expectation = {});

// What is wrong with a fabric that the hosts did use. First, hosts with fewer devices than their
// type or their peers.
std::vector<TransportFault> missing_fabric_devices(const NcclLog& log);
// Transfers that the fabric gave up on. Both ends are named, where the log knows the other.
std::vector<TransportFault> completion_errors(const NcclLog& log);

}  // namespace shakedown::formats
