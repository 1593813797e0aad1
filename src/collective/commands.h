#pragma once

#include "options/command.h"

namespace shakedown::collective {

Command nccl_worker_command();
Command escort_command();

}  // namespace shakedown::collective
