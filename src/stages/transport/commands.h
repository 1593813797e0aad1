#pragma once

#include "options/command.h"

namespace shakedown::transport {

Command transport_command();

}  // namespace shakedown::transport
