#pragma once

#include <optional>

#include "pilot/pilot.h"

namespace shakedown::pilot {

// The internal command by which the demo comes back to itself inside its lab.
inline const std::string demo_in_lab_name = "demo-in-lab";

// Pilots the built-in recipe in a lab of its own, or on loopback where there can be no lab.
// Without `out`, in a new folder here.
PilotResult run_demo(const std::optional<os::Path>& out, bool resume);

void run_demo_in_lab(const os::Path& out);

}  // namespace shakedown::pilot
