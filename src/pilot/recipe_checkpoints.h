#pragma once

#include "checkpoints/options.h"
#include "options/value.h"

namespace shakedown::pilot {

// [supervise.checkpoints]
checkpoints::CheckpointOptions read_checkpoints_table(const OptionValue& table);

}  // namespace shakedown::pilot
