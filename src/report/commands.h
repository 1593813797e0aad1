#pragma once

#include "options/command.h"

namespace shakedown::report {

Command report_command();

}  // namespace shakedown::report
