#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "records/collective.h"

namespace shakedown {

// Of all the host's ranks together.
struct HostStorage {
  std::string name;
  std::optional<std::string> zone;
  std::optional<double> write_bytes_per_s;
  std::optional<double> read_bytes_per_s;
};
SHAKEDOWN_FIELDS(HostStorage, name, zone, write_bytes_per_s, read_bytes_per_s)

struct StorageResult {
  std::string placement;
  std::string directory;
  // What took the directory's place: "the lab's storage server".
  std::optional<std::string> stand_in;
  int ranks = 0;
  // All ranks' bytes over the time until the last rank had finished. Writes are synced.
  std::optional<double> write_bytes_per_s;
  std::optional<double> read_bytes_per_s;
  // For a checkpoint in equal parts, which waits for the slowest rank: its rate times the ranks.
  std::optional<double> checkpoint_bytes_per_s;
  std::uint64_t written_bytes = 0;
  std::uint64_t read_bytes = 0;
  std::vector<HostStorage> hosts;
  // The collectives again, with that traffic on, and the traffic's own rates meanwhile.
  std::optional<CollectiveSweep> loaded_sweep;
  std::optional<double> loaded_write_bytes_per_s;
  std::optional<double> loaded_read_bytes_per_s;
  // The recipe keeps this traffic on during the job's runs.
  bool during_job = false;
  // Of each rank, where the job is a step replay that writes checkpoints.
  std::optional<std::uint64_t> job_checkpoint_bytes;
  std::optional<int> job_checkpoint_every_steps;
  // Why it ended early. What was measured until then is kept.
  std::optional<std::string> failure;
  std::optional<std::string> next_step;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(StorageResult, placement, directory, stand_in, ranks, write_bytes_per_s,
                 read_bytes_per_s, checkpoint_bytes_per_s, written_bytes, read_bytes, hosts,
                 loaded_sweep, loaded_write_bytes_per_s, loaded_read_bytes_per_s, during_job,
                 job_checkpoint_bytes, job_checkpoint_every_steps, failure, next_step, warnings)

}  // namespace shakedown
