#pragma once

#include <vector>

#include "options/command.h"
#include "topology/place.h"

namespace shakedown::place {

// The sizes, volumes, excludes and limits.
std::vector<Option> place_request_options();

// Adds a warning where a volume had to be assumed and could change the order.
topology::PlaceRequest place_request_from(const Arguments& arguments, const Topology& tree,
                                          std::vector<std::string>& warnings);

}  // namespace shakedown::place
