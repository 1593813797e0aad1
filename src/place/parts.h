#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "options/arguments.h"
#include "topology/place.h"
#include "topology/spread.h"

// What `place` reads, and what it shows.
namespace shakedown::place {

// --aws and those that go with it.
std::vector<Option> topology_source_options();
// The TOPOLOGY files, joined with what AWS says if --aws is given.
Topology topology_from(const Arguments& arguments);

// The sizes, volumes, excludes and limits.
std::vector<Option> place_request_options();
// Adds a warning where a volume had to be assumed and could change the order.
topology::PlaceRequest place_request_from(const Arguments& arguments, const Topology& tree,
                                          std::vector<std::string>& warnings);

Blocks placement_summary(const Topology& tree, const topology::PlaceRequest& request,
                         const topology::PlaceResult& result,
                         const std::vector<topology::BottomNode>& nodes);

}  // namespace shakedown::place
