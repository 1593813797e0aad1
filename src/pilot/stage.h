#pragma once

#include <vector>

#include "pilot/setup.h"
#include "stage/stage.h"

// The pilot's own two stages need more than a context, so they refer to the whole setup, which
// must outlive them.
namespace shakedown::pilot {

using stage::gate_from;

stage::Stage job_stage(const Setup& setup);
stage::Stage drill_stage(const Setup& setup);

// Those of the table, and then these two.
std::vector<stage::Stage> pilot_stages(const Setup& setup);

}  // namespace shakedown::pilot
