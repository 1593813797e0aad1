#pragma once

#include "records/checkpoint.h"

namespace shakedown::checkpoints {

// The unfinished ones that a trainer would try to resume from. `list` is in order.
CheckpointList cut_off_in_the_way(const CheckpointList& list);

}  // namespace shakedown::checkpoints
