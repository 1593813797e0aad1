#pragma once

#include <functional>
#include <variant>

#include "job/run.h"
#include "pilot/stage.h"

namespace shakedown::pilot {

// A pilot waits out an outage of its own network, and ends what an earlier one in `out` left.
fleet::FleetOptions fleet_options_for(const os::Path& out);

}  // namespace shakedown::pilot
