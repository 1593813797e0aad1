#pragma once

#include "formats/topology/topology_file.h"

namespace shakedown::formats {

// topology.conf with switches or blocks, or what `scontrol show topology` prints.
void read_slurm_topology(TextSource& source, TopologyFile& file);

}  // namespace shakedown::formats
