#pragma once

#include <optional>
#include <string>
#include <vector>

#include "supervise/state.h"

namespace shakedown::supervise {

// The five parts add up to wall_s.
struct TimeAccount {
  double wall_s = 0;
  double useful_s = 0;
  double checkpoint_s = 0;
  double detection_s = 0;
  double restart_s = 0;
  double lost_work_s = 0;
  // Without steps, nothing shows that the job's time was useful.
  bool has_steps = false;

  std::optional<double> goodput() const {
    return has_steps && wall_s > 0 ? std::optional(useful_s / wall_s) : std::nullopt;
  }
};
SHAKEDOWN_FIELDS(TimeAccount, wall_s, useful_s, checkpoint_s, detection_s, restart_s, lost_work_s)

// From the end of one start's work to the beginning of the next one's.
struct Recovery {
  double at_s = 0;
  std::string cause;
  std::string text;
  std::optional<std::string> blame;
  std::vector<std::string> hosts;
  // From the last step, so unknown without one.
  std::optional<double> detect_s;
  std::optional<double> teardown_s;
  // Tests, the choice of a spare and the back-off.
  std::optional<double> replace_s;
  std::optional<double> restore_s;
  std::optional<std::int64_t> lost_steps;
};
SHAKEDOWN_FIELDS(Recovery, at_s, cause, text, blame, hosts, detect_s, teardown_s, replace_s,
                 restore_s, lost_steps)

// A start that is still running counts as useful up to `now_s`.
TimeAccount account_for_time(const State& state, double now_s);
std::vector<Recovery> recoveries_of(const State& state);
int restarts_of(const State& state);

}  // namespace shakedown::supervise
