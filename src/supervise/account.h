#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/culprit.h"
#include "supervise/state.h"

namespace shakedown::supervise {

// The five parts add up to `wall`.
struct TimeAccount {
  Seconds wall{0};
  Seconds useful{0};
  Seconds checkpoint{0};
  Seconds detection{0};
  Seconds restart{0};
  Seconds lost_work{0};
  // Without steps, nothing shows that the job's time was useful.
  bool has_steps = false;

  std::optional<double> goodput() const {
    return has_steps && wall > Seconds{0} ? std::optional(useful / wall) : std::nullopt;
  }
};
SHAKEDOWN_FIELDS(TimeAccount, wall, useful, checkpoint, detection, restart, lost_work)

// From the end of one start's work to the beginning of the next one's.
struct Recovery {
  double at_s = 0;
  std::string cause;
  std::string text;
  std::optional<std::string> blame;
  std::vector<std::string> hosts;
  // From the last step, so unknown without one.
  std::optional<Seconds> detect;
  std::optional<Seconds> teardown;
  // Tests, the choice of a spare and the back-off.
  std::optional<Seconds> replace;
  std::optional<Seconds> restore;
  std::optional<std::int64_t> lost_steps;
  std::vector<diagnose::Culprit> culprits;
};
SHAKEDOWN_FIELDS(Recovery, at_s, cause, text, blame, hosts, detect, teardown, replace, restore,
                 lost_steps, culprits)

// A start that is still running counts as useful up to `now_s`.
TimeAccount account_for_time(const State& state, double now_s);
std::vector<Recovery> recoveries_of(const State& state);
int restarts_of(const State& state);

}  // namespace shakedown::supervise
