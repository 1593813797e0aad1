#pragma once

#include "document/document.h"
#include "records/evidence.h"

namespace shakedown::report {

// Heat maps of the host pairs, grouped by topology.
void add_pair_maps(Section& section, const PilotPlan& plan, const NetResult& net);
// Each zone pair's round trips, idle and under load.
void add_latency_tails(Section& section, const NetResult& net);

}  // namespace shakedown::report
