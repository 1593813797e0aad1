#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What progress.h has last been told, for those who ask from outside the command.
namespace shakedown::os::progress {

struct Now {
  std::string task;
  double share_done = 0;
  // Of the job that the task runs.
  std::optional<std::int64_t> step;
  std::optional<double> step_time_s;
};

Now now();
// Holds until the task changes.
void reach_step(std::int64_t step, double step_time_s);
void forget_task();

}  // namespace shakedown::os::progress
