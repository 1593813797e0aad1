#pragma once

#include <string>
#include <vector>

#include "document/table.h"
#include "topology/place.h"
#include "topology/spread.h"

namespace shakedown::topology {

// The tree, indented, with the hosts, spares and positions under each bottom node.
Table bottom_node_table(const std::vector<BottomNode>& nodes);

// A row for each layer: the given order, the plain sort, ours and the lower bound.
Table crossing_table(const PlaceResult& result);

}  // namespace shakedown::topology
