#pragma once

#include "stage/stage.h"
#include "stages/collectives/options.h"

namespace shakedown::collectives {

stage::Stage collectives_stage();
Section collectives_section(const Evidence& evidence);

// The stage's options, aimed at the calls of the step replay or of traces that were given. Nothing
// where it is turned off.
std::optional<SweepRecipe> sweep_of(const stage::Context& context);

// About the most payload that one such sweep of each side sends between zones.
double most_sweep_bytes(const stage::Context& context);

}  // namespace shakedown::collectives
