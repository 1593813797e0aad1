#pragma once

#include <string>
#include <vector>

#include "core/host.h"
#include "fleet/launcher.h"

namespace shakedown {
struct Command;
}

namespace shakedown::fleet {

bool inside_slurm_allocation();
void require_slurm_allocation();

// With a slot for each GPU; those that Slurm does not manage are counted on the nodes. Empty
// outside an allocation.
Hosts slurm_allocation_hosts();

// Each agent is a job step of its own, so that a lost node ends no other. `arguments` are srun's.
Launcher slurm_launcher(const std::vector<std::string>& arguments);
// The time to allow for the first step on a node, which waits for the node's prolog. Zero without
// one, and for any other launcher.
Seconds slurm_prolog_limit(const Launcher& launcher);
// By default srun gives a prolog 20 seconds. The prolog runs on, and a later srun gets through.
bool srun_tired_of_waiting(std::string_view complaints);
// Completes that launcher's words for a host of a heterogeneous job. Any others stay as they are.
void choose_slurm_component(std::vector<std::string>& words, const std::string& host);

Command slurm_hosts_command();

}  // namespace shakedown::fleet
