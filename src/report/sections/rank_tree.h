#pragma once

#include "document/plot.h"
#include "records/placement.h"

namespace shakedown::report {

// The placement's zones and network nodes, with the ranks under each. `ranks` are node ranks if
// `whole_hosts`.
Plot rank_tree_plot(const Placement& placement, const RankMap& ranks, bool whole_hosts,
                    std::string title);

}  // namespace shakedown::report
