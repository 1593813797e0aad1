#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "records/probe.h"

// `shakedown-mpi net BATCHES` runs a JSON list of ProbeBatch in turn, with one rank on each host.
namespace shakedown::collective {

// What one end of a probe found.
struct NetFinding {
  Direction direction;
  ProbeOutcome outcome;
};
SHAKEDOWN_FIELDS(NetFinding, direction, outcome)

// Rank 0 prints a line for each finding, and then one that ends the batch.
struct NetMessage {
  std::size_t net_batch = 0;
  std::optional<NetFinding> finding;
  // With the end of a batch: what carried it.
  std::optional<std::string> transport;
};
SHAKEDOWN_FIELDS(NetMessage, net_batch, finding, transport)

}  // namespace shakedown::collective
