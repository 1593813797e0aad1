#pragma once

#include "stage/examination.h"
#include "stage/stage.h"

namespace shakedown::fabric {

stage::Stage fabric_stage();

// Loads every rail inside each zone for about `length`. A link that goes down between two laps
// counts in the second.
stage::Lap start_lap(const stage::Context& context, fleet::Fleet& fleet, Seconds length);

}  // namespace shakedown::fabric
