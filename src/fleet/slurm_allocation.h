#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/topology/topology_file.h"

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

}  // namespace shakedown::fleet
