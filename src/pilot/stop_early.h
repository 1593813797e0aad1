#pragma once

#include <optional>

#include "pilot/setup.h"

namespace shakedown::pilot {

// Asked before the job. It warns of an unhealthy baseline.
// Only with --stop-early can it stop the pilot.
std::optional<Gate> early_gate(const Setup& setup, const Evidence& evidence);

}  // namespace shakedown::pilot
