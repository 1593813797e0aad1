#pragma once

#include "collective/spec.h"
#include "fleet/fleet.h"
#include "records/collective.h"

namespace shakedown::collectives {

// `stall_limit` is the longest wait for the next row. A dead or frozen rank ends the sweep with
// its `failure` set.
CollectiveSweep measure_collectives(fleet::Fleet& fleet, const Placement& placement,
                                    const collective::SweepSpec& spec, Seconds stall_limit);

Seconds expected_sweep_time(const collective::SweepSpec& spec);

}  // namespace shakedown::collectives
