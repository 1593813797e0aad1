#pragma once

#include "agent/checkpoint/manifest.h"
#include "supervise/checkpoints/options.h"

namespace shakedown::supervise {

struct Assignment;

JobIdentity identity_of(const Assignment& assignment, const std::string& run);

struct Ownership {
  // For the job's new copies.
  agent::CopyOwner owner;
  // Those in the store that are the job's, oldest first.
  std::vector<agent::StoredCopy> copies;
  std::optional<std::string> warning;
};

// Tells a job's copies from other jobs'. Throws if the store holds only those of others, unless it
// is claimed. `local` is what the job's folder holds.
Ownership find_own_copies(std::vector<agent::StoredCopy> stored, const CheckpointList& local,
                          const CheckpointOptions& options);

}  // namespace shakedown::supervise
