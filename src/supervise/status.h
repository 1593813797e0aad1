#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "document/document.h"
#include "supervise/account.h"

namespace shakedown::supervise {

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

SHAKEDOWN_ENUM(JobPhase, starting, running, recovering, waiting, ended)

// Where the job stands: status.json.
struct Status : Summary {
  double at_s = 0;
  JobPhase state = JobPhase::starting;
  std::optional<double> last_step_at_s;
  std::optional<double> step_time_s;
  std::optional<double> hang_limit_s;
  std::optional<std::int64_t> checkpoint_step;
  std::optional<std::int64_t> total_steps;
};
SHAKEDOWN_FIELDS(Status, at_s, state, outcome, restarts, cordoned, goodput, benched, hosts, spares,
                 time, step, last_step_at_s, step_time_s, hang_limit_s, checkpoint_step,
                 total_steps, unchecked)

Status status_of(const State& state, double now_s);

Table time_table(const TimeAccount& time);
Blocks status_blocks(const Status& status, const std::vector<Recovery>& recoveries);
// For node_exporter's textfile collector.
std::string prometheus_text(const Status& status, const std::string& job_name);

}  // namespace shakedown::supervise
