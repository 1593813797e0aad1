#pragma once

#include "stage/stage.h"
#include "stages/collectives/options.h"

namespace shakedown::collectives {

stage::Stage collectives_stage();
Command collectives_command();
Section collectives_section(const Evidence& evidence);

// The stage's options, aimed at the calls of the step replay or of traces that were given. Nothing
// where it is turned off.
std::optional<SweepRecipe> sweep_of(const stage::Context& context);

// About the most payload that one such sweep of each side sends between zones.
double most_sweep_bytes(const stage::Context& context);

// With the job's own Python, and so its NCCL.
Placement like_job(const stage::Context& context, Placement side);
// `stage` is also the command that finds the host. `when` is empty, or starts with a space.
Gate gate_for_wrong_results(const std::string& stage, const std::string& when,
                            const Placement& side);

}  // namespace shakedown::collectives
