#include "stages/collectives/backend.h"

#include "fleet/all_hosts.h"
#include "fleet/worker.h"

namespace shakedown::collectives {

BackendChoice choose_backend(fleet::Fleet& fleet, const std::vector<Placement>& placements,
                             Backend asked) {
  if (asked != Backend::auto_) return {asked};
  for (const Placement& placement : placements) {
    if (placement.hosts.size() > 1 && fleet::share_a_machine(fleet, placement.hosts)) {
      return {Backend::mpi, "the hosts are one machine, and have no GPUs of their own"};
    }
    if (const auto why = fleet::why_no_nccl(fleet, placement)) {
      return {Backend::mpi, "NCCL cannot run (" + *why + ")"};
    }
  }
  return {Backend::nccl, "every host has NCCL and a GPU for each slot"};
}

}  // namespace shakedown::collectives
