#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collective/call.h"
#include "core/fields.h"
#include "core/units.h"
#include "records/collective.h"
#include "records/probe.h"

// What shakedown and its workers tell each other.
namespace shakedown::collective {

// MPI counts elements in an int.
constexpr std::uint64_t largest_mpi_size_bytes = std::uint64_t{INT_MAX} * sizeof(Element);

// In each rank's environment: its host's name and address in the hosts file, the number of ranks
// that share its kernel, and whether those outnumber the CPUs.
inline const std::string host_variable = "SHAKEDOWN_MPI_HOST";
inline const std::string address_variable = "SHAKEDOWN_MPI_ADDRESS";
inline const std::string machine_ranks_variable = "SHAKEDOWN_MPI_MACHINE_RANKS";
inline const std::string nap_variable = "SHAKEDOWN_MPI_NAP";

// A rank that gives up says on standard error: "shakedown-worker: HOST: CAUSE; next: NEXT STEP".
inline const std::string worker_advice_separator = "; next: ";
inline const std::string worker_error_prefix = "shakedown-worker: ";

struct WorkerError {
  // "HOST: CAUSE".
  std::string cause;
  std::optional<std::string> next_step;
};
std::optional<WorkerError> parse_worker_error(std::string_view line);

// In the environment of a rank over NCCL, as JSON.
inline const std::string nccl_rank_variable = "SHAKEDOWN_NCCL_RANK";
struct NcclRank {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;
  int local_ranks = 1;
  double wait_limit_s = 0;
  // In hexadecimal. Rank 0 has none: it makes it, and prints it after the prefix below.
  std::string id;
};
SHAKEDOWN_FIELDS(NcclRank, rank, ranks, local_rank, local_ranks, wait_limit_s, id)
inline const std::string nccl_id_prefix = "shakedown-nccl-id ";

std::string too_few_gpus(int gpus, int slots);

// During a sweep each rank speaks this often, so that a frozen one stands out from those that
// wait for it.
constexpr Seconds heartbeat_interval{0.5};

// One line of a sweep's output. With only `rank`, it is a heartbeat.
struct SweepMessage {
  int rank = -1;
  // Once, at the start: the host whose agent started the rank, and what that host calls itself.
  std::optional<std::string> host;
  std::optional<std::string> hostname;
  std::optional<std::string> library;
  std::optional<CollectiveRow> row;
  std::optional<GroupRow> group;
  // Once, over MPI: what carries its data between hosts.
  std::optional<std::string> transport;
};
SHAKEDOWN_FIELDS(SweepMessage, rank, host, hostname, library, row, group, transport)

std::optional<SweepMessage> parse_sweep_message(std::string_view line);

// `shakedown-mpi net BATCHES` runs a JSON list of ProbeBatch in turn, with one rank on each host.
// This is what one end of a probe found.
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
