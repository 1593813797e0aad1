#pragma once

#include <vector>

#include "options/command.h"
#include "records/topology.h"
#include "topology/place.h"

// Where `place` gets its topology, and the files that it writes.
namespace shakedown::place {

// --out, --aws and those that go with it. TOPOLOGY is the command's own, and must be optional.
std::vector<Option> place_file_options();

// The TOPOLOGY files, joined with what AWS says if --aws is given.
Topology topology_from(const Arguments& arguments);

// With --out, writes the launchers' files and adds them and their launch lines to `reply`. Call it
// last: it writes nothing for a reply that rejects the placement.
void write_launch_files(const Arguments& arguments, const Topology& tree,
                        const topology::PlaceResult& result, Reply& reply);

}  // namespace shakedown::place
