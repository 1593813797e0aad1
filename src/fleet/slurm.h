#pragma once

#include <string>
#include <vector>

#include "core/host.h"
#include "fleet/launcher.h"

namespace shakedown::fleet {

bool inside_slurm_allocation();
void require_slurm_allocation();

// With a slot for each GPU. Empty outside an allocation.
Hosts slurm_allocation_hosts();

// Each agent is a job step of its own, so that a lost node ends no other. `arguments` are srun's.
Launcher slurm_launcher(const std::vector<std::string>& arguments);

}  // namespace shakedown::fleet
