#pragma once

#include "stage/examination.h"
#include "stage/stage.h"

namespace shakedown::burn {

// Puts every device under load, and judges it. It runs only in an acceptance.
stage::Stage burn_stage();

// One lap of a soak. It waits only to see that the GPUs are free, so it comes before any other
// load.
stage::Lap start_lap(const stage::Context& context, fleet::Fleet& fleet, Seconds length);

}  // namespace shakedown::burn
