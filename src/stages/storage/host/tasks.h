#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/fields.h"
#include "fleet/agent/tasks.h"

namespace shakedown::storage {

// `write` comes first and `close` last. `read` and `write` answer with a StorageWork, and
// `stop_load` with a StorageLoadWork.
SHAKEDOWN_ENUM(StorageStep, write, read, start_load, stop_load, close)

// Of the task "storage_step".
struct StorageOrder {
  StorageStep step = StorageStep::write;
  std::string folder;
  // Keeps the hosts' files apart on a shared file system.
  int host_number = 0;
  int ranks = 1;
  int all_ranks = 1;
  // Of each rank.
  std::uint64_t size_bytes = 0;
  double duration_s = 0;
  // Of the whole host's load, for writes and again for reads.
  std::optional<double> load_bytes_per_s;
};
SHAKEDOWN_FIELDS(StorageOrder, step, folder, host_number, ranks, all_ranks, size_bytes, duration_s,
                 load_bytes_per_s)

// Of all of a host's ranks.
struct StorageWork {
  std::uint64_t bytes = 0;
  double duration_s = 0;
  double slowest_rank_bytes_per_s = 0;
  bool on_lab_server = false;
  // Why the figure may not be what the user takes it for.
  std::optional<std::string> caveat;
};
SHAKEDOWN_FIELDS(StorageWork, bytes, duration_s, slowest_rank_bytes_per_s, on_lab_server, caveat)

struct StorageLoadWork {
  StorageWork writes;
  StorageWork reads;
};
SHAKEDOWN_FIELDS(StorageLoadWork, writes, reads)

agent::Tasks storage_tasks();

}  // namespace shakedown::storage
