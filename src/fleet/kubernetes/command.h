#pragma once

#include "options/command.h"

namespace shakedown::kubernetes {

Command kubernetes_command();

}  // namespace shakedown::kubernetes
