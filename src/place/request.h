#pragma once

#include "options/arguments.h"
#include "topology/place.h"

// What `place` reads.
namespace shakedown::place {

std::vector<Option> place_options();
// The TOPOLOGY files, joined with what AWS says if --aws is given.
Topology topology_from(const Arguments& arguments);
// Adds a warning where a volume had to be assumed and could change the order.
topology::PlaceRequest place_request_from(const Arguments& arguments, const Topology& tree,
                                          std::vector<std::string>& warnings);

}  // namespace shakedown::place
