#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/units.h"
#include "stages/traffic/host_meter.h"

namespace shakedown::traffic {

// Whether data linked all of these hosts within the last `span` of their counting, in which the
// job made `steps` steps. Unknown for one machine, and where data may have gone unseen.
std::optional<bool> hosts_exchanged_data(const std::vector<HostTraffic>& counts, Seconds span,
                                         std::size_t steps);

}  // namespace shakedown::traffic
