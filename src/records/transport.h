#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown {

struct ProcessTransport {
  std::int64_t pid = 0;
  std::optional<int> rank;
  std::string transport;
  std::string gpudirect;
};
SHAKEDOWN_FIELDS(ProcessTransport, pid, rank, transport, gpudirect)

struct HostTransport {
  std::string name;
  // "pass", "fail" or "unknown".
  std::string state;
  // The slowest of its processes': one of `transport` in nccl_log.h.
  std::string transport;
  // "on", "off", "partial" or "unknown".
  std::string gpudirect;
  std::vector<ProcessTransport> processes;
};
SHAKEDOWN_FIELDS(HostTransport, name, state, transport, gpudirect, processes)

struct TransportFault {
  std::vector<std::string> hosts;
  // Names the hosts.
  std::string cause;
  std::string next_step;
};
SHAKEDOWN_FIELDS(TransportFault, hosts, cause, next_step)

// Which network each host really used, by NCCL's own word.
struct TransportProof {
  // "pass", "fail" or "unknown".
  std::string state = "unknown";
  // One sentence.
  std::string finding;
  std::optional<std::string> expected;
  // It ran on TCP because that was asked for.
  bool declared_tcp = false;
  std::vector<HostTransport> hosts;
  std::vector<TransportFault> faults;
  // What is no fault, but costs speed or leaves doubt.
  std::vector<std::string> notes;
};
SHAKEDOWN_FIELDS(TransportProof, state, finding, expected, declared_tcp, hosts, faults, notes)

// A short collective with one host a zone, before the job.
struct ZoneTry {
  std::string placement;
  std::vector<std::string> hosts;
  // "pass", "fail" or "unknown".
  std::string state;
  std::string finding;
};
SHAKEDOWN_FIELDS(ZoneTry, placement, hosts, state, finding)

}  // namespace shakedown
