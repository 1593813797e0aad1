#pragma once

#include "checkpoints/interval.h"

namespace shakedown::checkpoints {

// What a supervisor that is started again takes over.
struct CheckpointMemory {
  WriteTimes times;
  std::optional<double> longest_copy_s;
  // A deadline that was given as a duration, and since when it counts.
  std::optional<std::string> deadline;
  double began_s = 0;
};
SHAKEDOWN_FIELDS(CheckpointMemory, times, longest_copy_s, deadline, began_s)

CheckpointMemory recall_checkpoints(const std::string& out, const DeadlineOptions& options);
// Losing it costs only measurements, so a failure is ignored.
void remember_checkpoints(const std::string& out, const CheckpointMemory& memory);

}  // namespace shakedown::checkpoints
