#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "agent/traffic_meter.h"
#include "core/units.h"

namespace shakedown::stages {

// Whether data linked all of these hosts within the last `span` of their counting, in which the
// job made `steps` steps. Unknown for one machine, and where data may have gone unseen.
std::optional<bool> hosts_exchanged_data(const std::vector<agent::HostTraffic>& counts,
                                         Seconds span, std::size_t steps);

}  // namespace shakedown::stages
