#include "stages/collectives/backend.h"

#include "collective/spec.h"
#include "fleet/all_hosts.h"
#include "fleet/worker.h"

namespace shakedown::collectives {

BackendChoice choose_backend(fleet::Fleet& fleet, const std::vector<Placement>& placements,
                             const std::string& asked) {
  if (asked != collective::backend::automatic) return {asked};
  for (const Placement& placement : placements) {
    if (placement.hosts.size() > 1 && fleet::share_a_machine(fleet, placement.hosts)) {
      return {collective::backend::mpi, "the hosts are one machine, and have no GPUs of their own"};
    }
    if (const auto why = fleet::why_no_nccl(fleet, placement)) {
      return {collective::backend::mpi, "NCCL cannot run (" + *why + ")"};
    }
  }
  return {collective::backend::nccl, "every host has NCCL and a GPU for each slot"};
}

}  // namespace shakedown::collectives
