#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "os/files.h"

namespace shakedown::stages {

// It is in a run directory while its stages run, and stays if their command is killed.
inline const std::string pulse_name = "status.json";

struct Pulse {
  double at_s = 0;
  std::string machine;
  // Those that are still to run, with the one under way first.
  std::vector<std::string> stages;
  // Of those stages, if each can tell its time.
  std::optional<double> expected_end_s;
  std::string task;
  double share_done = 0;
  std::optional<std::int64_t> step;
  std::optional<double> step_time_s;
};
SHAKEDOWN_FIELDS(Pulse, at_s, machine, stages, expected_end_s, task, share_done, step, step_time_s)

}  // namespace shakedown::stages
