#pragma once

#include "options/command.h"

namespace shakedown::net {

Command net_command();

}  // namespace shakedown::net
