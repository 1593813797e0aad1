#pragma once

#include "options/command.h"

namespace shakedown::status {

Command status_command();

}  // namespace shakedown::status
