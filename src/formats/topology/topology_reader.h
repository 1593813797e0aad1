#pragma once

#include <string>
#include <vector>

#include "formats/topology/topology_file.h"
#include "records/topology.h"

namespace shakedown::formats {

// One tree from files of any topology format, joined by the hosts' names. Refuses a cycle, a
// duplicate host and a reply with a page missing. A hosts file among them chooses the hosts.
Topology read_topology(const std::vector<std::string>& paths);

// The two halves of read_topology, for a caller that has a source of its own to add.
std::vector<TopologyFile> read_topology_files(const std::vector<std::string>& paths);
Topology join_topology(const std::vector<TopologyFile>& files);

}  // namespace shakedown::formats
