#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "diagnose/culprit.h"
#include "document/document.h"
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

// What a run has come to: the heart of the command's answer.
struct Summary {
  // The name of an Ending.
  std::optional<std::string> outcome;
  int restarts = 0;
  std::vector<std::string> cordoned;
  std::optional<double> goodput;
  std::vector<std::string> benched;
  std::vector<std::string> hosts;
  std::vector<std::string> spares;
  std::optional<std::int64_t> step;
  TimeAccount time;
  // What its outcome takes on trust.
  std::vector<std::string> unchecked;
};
SHAKEDOWN_FIELDS(Summary, outcome, restarts, cordoned, goodput, benched, hosts, spares, step, time,
                 unchecked)

// Only an outsider sees that the command in charge is paused or stuck (`silent`), or gone (`dead`).
SHAKEDOWN_ENUM(RunState, starting, running, recovering, waiting, ended, silent, dead)

// Where the job stands: status.json.
struct Status : Summary {
  double at_s = 0;
  RunState state = RunState::starting;
  std::optional<double> last_step_at_s;
  std::optional<double> step_time_s;
  std::optional<double> hang_limit_s;
  std::optional<std::int64_t> checkpoint_step;
  std::optional<std::int64_t> total_steps;
  // Of the supervisor that wrote it.
  Sometimes<int> pid;
  Sometimes<std::string> supervisor_host;
};
SHAKEDOWN_FIELDS(Status, at_s, state, outcome, restarts, cordoned, goodput, benched, hosts, spares,
                 time, step, last_step_at_s, step_time_s, hang_limit_s, checkpoint_step,
                 total_steps, unchecked, pid, supervisor_host)

Status status_of(const State& state, double now_s);

Table time_table(const TimeAccount& time);
Blocks status_blocks(const Status& status, const std::vector<Recovery>& recoveries);
// For node_exporter's textfile collector.
std::string prometheus_text(const Status& status, const std::string& job_name);

}  // namespace shakedown::supervise
