#pragma once

#include <string>

#include "topology/verify.h"

namespace shakedown::formats {

// A rank map as JSON or CSV, the answer of `place --json`, a hosts file, an Open MPI rankfile, or
// a SLURM_HOSTFILE.
topology::IntendedOrder read_intended_order(const std::string& path);

}  // namespace shakedown::formats
