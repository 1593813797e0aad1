#pragma once

#include <string_view>

#include "diagnose/waits.h"

namespace shakedown::diagnose {

// From a WaitsQuestion to HostWaits. It only reads /proc and asks nvidia-smi.
Json time_waits(const Json& arguments);

// `wchan` names the kernel function in which a rank's main thread sleeps. PyTorch waits for its
// peers on a lock, and polls only for its data loader.
bool is_waiting_for_peers(std::string_view wchan, bool is_pytorch);

}  // namespace shakedown::diagnose
