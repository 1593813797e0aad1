#pragma once

#include <vector>

#include "collective/call.h"
#include "collective/spec.h"
#include "fleet/fleet.h"
#include "records/collective.h"

namespace shakedown::collectives {

// One start of a program, which takes one collective and sizes that grow by a whole factor.
struct NcclTestsStart {
  std::uint64_t first_bytes = 0;
  std::uint64_t last_bytes = 0;
  std::uint64_t factor = 2;
  std::vector<collective::Call> calls;
};

// As few as cover the sweep's calls, since each has to set NCCL up anew.
std::vector<NcclTestsStart> nccl_tests_starts(const collective::SweepSpec& spec, int ranks);

// Sweeps with the user's own programs: under mpirun, or on a single host as one process.
CollectiveSweep drive_nccl_tests(fleet::Fleet& fleet, const Placement& placement,
                                 const collective::SweepSpec& spec, Seconds stall_limit);

}  // namespace shakedown::collectives
