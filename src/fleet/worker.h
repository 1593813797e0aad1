#pragma once

#include <map>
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

// One rank of a communicator.
struct NcclSeat {
  std::string host;
  int gpu = 0;
  // The GPUs that its host must show.
  int least_gpus = 1;
};

struct NcclTeam {
  // In rank order.
  std::vector<NcclSeat> seats;
  // The worker's.
  std::vector<std::string> arguments;
  Environment env;
};

// Communicators that run side by side. In each, rank 0 goes first and prints NCCL's id, with which
// the others are started.
class NcclGang final : public Gang {
 public:
  NcclGang(Fleet& fleet, std::vector<NcclTeam> teams, Seconds patience);

  struct Place {
    std::size_t team = 0;
    std::size_t rank = 0;
  };
  const Place& place_of(ProcessId process) const { return places_.at(process); }

 private:
  bool passes_on(Event& event) override;
  void start_rank(const Place& place, const std::string& id);

  std::vector<NcclTeam> teams_;
  Seconds wait_limit_;
  std::map<ProcessId, Place> places_;
};

struct NcclProbe {
  int gpus = 0;
  // Why NCCL cannot run there at all. It names the host.
  std::optional<std::string> failure;
};

// By host. Each tries to load NCCL.
std::map<std::string, NcclProbe> probe_for_nccl(Fleet& fleet, const Placement& placement);

// Why NCCL cannot run with a GPU for each slot, if it cannot.
std::optional<std::string> why_no_nccl(Fleet& fleet, const Placement& placement);

}  // namespace shakedown::fleet
