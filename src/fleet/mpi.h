#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fleet/gang.h"
#include "records/placement.h"

namespace shakedown::fleet {

// Why shakedown-mpi cannot run on these hosts, if it cannot.
std::optional<std::string> why_no_mpi(const Fleet& fleet, const Hosts& hosts);

// Starts `shakedown-mpi ARGUMENTS...` with one rank a slot, in the placement's order and with
// its environment.
std::unique_ptr<Gang> start_mpi_worker(Fleet& fleet, const Placement& placement,
                                       const std::vector<std::string>& arguments);

// Likewise, but starts `shakedown ARGUMENTS...`, and so needs no shakedown-mpi.
std::unique_ptr<Gang> start_under_mpirun(Fleet& fleet, const Placement& placement,
                                         const std::vector<std::string>& arguments);

}  // namespace shakedown::fleet
