#pragma once

#include <map>
#include <memory>

#include "stages/burn/host/device.h"

// The burn itself, for any device.
namespace shakedown::burn {

// What it has measured stays in `burnt` if it throws.
void burn_device(Device& device, const Order& order, Burnt& burnt);

// Between each device and the host, and then between every two devices, one copy at a time.
void time_copies(const std::map<int, std::unique_ptr<Device>>& devices, std::vector<Copy>& copies);

}  // namespace shakedown::burn
