#pragma once

#include <string>
#include <vector>

#include "core/host.h"
#include "fleet/launcher.h"
#include "formats/topology/topology_file.h"

namespace shakedown {
struct Command;
}

namespace shakedown::fleet {

// A heterogeneous job has several of these, and any other has one.
struct SlurmComponent {
  std::vector<std::string> nodes;
  // The fewest that the job holds on one of them.
  int gpus = 0;
};

// The nodes of each component, by the environment alone. Empty outside an allocation.
std::vector<std::vector<std::string>> slurm_component_nodes();

// These ask the controller, where it answers.
const std::vector<SlurmComponent>& slurm_components();
// The allocation's nodes on which Slurm knows of no GPU.
std::vector<std::string> slurm_nodes_without_gres();
bool slurm_has_prolog();
// The switches or blocks of the allocation's nodes.
std::optional<formats::TopologyFile> slurm_topology();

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
