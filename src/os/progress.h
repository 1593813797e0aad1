#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What a running command tells its user, on standard error.
namespace shakedown::os::progress {

// The work under way, and the share of it that is done. A bar on a terminal; elsewhere a line
// whenever `task` changes. `detail` is for the bar alone.
void show(std::string_view task, double share_done, std::string_view detail = {});
// A line that stays.
void note(std::string_view text);
// Shown at once. The command's answer does not show the same warning again.
void warn(std::string_view text);
// Removes the bar.
void clear();

// The descriptor is a terminal, and NO_COLOR is not set.
bool wants_colour(int fd);

// What was last shown, for those who ask from outside the command.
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
