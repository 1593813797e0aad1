#pragma once

#include "checkpoints/host/manifest.h"
#include "checkpoints/options.h"

namespace shakedown::checkpoints {

struct Ownership {
  // For the job's new copies.
  CopyOwner owner;
  // Those in the store that are the job's, oldest first.
  std::vector<StoredCopy> copies;
  std::optional<std::string> warning;
};

// Tells a job's copies from other jobs'. Throws if the store holds only those of others, unless it
// is claimed. `local` is what the job's folder holds.
Ownership find_own_copies(std::vector<StoredCopy> stored, const CheckpointList& local,
                          const CheckpointOptions& options);

}  // namespace shakedown::checkpoints
