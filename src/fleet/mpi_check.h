#pragma once

#include "fleet/fleet.h"
#include "records/placement.h"

namespace shakedown::fleet {

// Throws unless shakedown-mpi loads on every host, with the Open MPI that mpirun belongs to.
// Ranks of another MPI would hang, crash, or each run as a job of one.
void require_matching_mpi(Fleet& fleet, const Placement& placement);

}  // namespace shakedown::fleet
