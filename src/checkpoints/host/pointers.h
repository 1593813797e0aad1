#pragma once

#include "checkpoints/host/folder.h"

namespace shakedown::checkpoints {

inline void conclude(Checkpoint& checkpoint, bool finished, std::string layout,
                     std::string evidence) {
  checkpoint.state = finished ? CheckpointState::finished : CheckpointState::unfinished;
  checkpoint.layout = std::move(layout);
  checkpoint.evidence = std::move(evidence);
}

// Megatron and DeepSpeed name their newest finished checkpoint in a file. `list` is in order.
void follow_pointer(const std::optional<Pointer>& pointer, CheckpointList& list);

}  // namespace shakedown::checkpoints
