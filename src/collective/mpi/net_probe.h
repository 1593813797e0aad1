#pragma once

#include <vector>

#include "records/probe.h"

namespace shakedown::collective {

// Starts MPI and ends it. Rank 0 prints lines of NetMessage.
void run_net_probes(const std::vector<ProbeBatch>& batches);

}  // namespace shakedown::collective
