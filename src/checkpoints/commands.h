#pragma once

#include "options/command.h"

namespace shakedown::checkpoints {

Command checkpoints_command();

}  // namespace shakedown::checkpoints
