#pragma once

#include "core/fields.h"

namespace shakedown::agent {

// Gives {"efa": bool, "rdma": bool, "gpus": bool}: whether this host has such devices.
Json fabric_devices(const Json& arguments);

}  // namespace shakedown::agent
