#pragma once

#include "options/command.h"

namespace shakedown::inspect {

Command inspect_command();
Command trace_command();

}  // namespace shakedown::inspect
