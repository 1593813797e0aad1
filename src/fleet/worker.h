#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fleet/gang.h"
#include "records/collective.h"
#include "records/placement.h"

namespace shakedown::fleet {

// Starts a worker with one rank a slot, over MPI or NCCL. A rank over NCCL gives up
// by itself once it has waited for longer than `patience`.
std::unique_ptr<Gang> start_worker(Fleet& fleet, const Placement& placement, Backend backend,
                                   const std::vector<std::string>& arguments, Seconds patience);

// Why NCCL cannot run with a GPU for each slot, if it cannot. Each host tries to load it.
std::optional<std::string> why_no_nccl(Fleet& fleet, const Placement& placement);

}  // namespace shakedown::fleet
