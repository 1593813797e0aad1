#pragma once

#include "options/command.h"

namespace shakedown::compare {

Command compare_command();

}  // namespace shakedown::compare
