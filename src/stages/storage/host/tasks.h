#pragma once

#include "fleet/agent/tasks.h"

namespace shakedown::storage {

agent::Tasks storage_tasks();

}  // namespace shakedown::storage
