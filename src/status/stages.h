#pragma once

#include <optional>
#include <string>
#include <vector>

#include "supervise/standing.h"

namespace shakedown::status {

// Where a run directory stands: a pilot's, an acceptance's or a tuning's.
struct StagesStanding {
  supervise::RunState state = supervise::RunState::running;
  // Of the job's run that is under way.
  std::optional<std::int64_t> step;
  std::optional<double> step_time_s;
  std::vector<std::string> hosts;
  // The one under way, or at which it stopped.
  std::optional<std::string> stage;
  std::vector<std::string> later_stages;
  std::optional<std::string> task;
  std::optional<double> share_done;
  std::size_t finished_runs = 0;
  // An estimate, which leaves out runs that an undecided pilot may add.
  std::optional<Seconds> time_left;
  std::optional<std::string> report;
  std::string headline;
  std::optional<std::string> next_step;
};
SHAKEDOWN_FIELDS(StagesStanding, state, step, step_time_s, hosts, stage, later_stages, task,
                 share_done, finished_runs, time_left, report, headline, next_step)

StagesStanding read_stages_standing(const os::Path& folder);
Table stages_table(const StagesStanding& standing);

}  // namespace shakedown::status
