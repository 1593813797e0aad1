#pragma once

#include <optional>
#include <string>
#include <vector>

#include "supervise/account.h"

namespace shakedown::supervise {

// Where the job stands: status.json, and the heart of the command's answer.
struct Status {
  double at_s = 0;
  // "starting", "running", "recovering", "waiting" or "ended".
  std::string state;
  // An `ending`.
  std::optional<std::string> outcome;
  int restarts = 0;
  std::vector<std::string> cordoned;
  std::optional<double> goodput;
  std::vector<std::string> benched;
  std::vector<std::string> hosts;
  std::vector<std::string> spares;
  TimeAccount time;
  std::optional<std::int64_t> step;
  std::optional<double> last_step_at_s;
  std::optional<double> step_time_s;
  std::optional<double> hang_limit_s;
  std::optional<std::int64_t> checkpoint_step;
  // What its outcome takes on trust.
  std::vector<std::string> unchecked;
};
SHAKEDOWN_FIELDS(Status, at_s, state, outcome, restarts, cordoned, goodput, benched, hosts, spares,
                 time, step, last_step_at_s, step_time_s, hang_limit_s, checkpoint_step, unchecked)

Status status_of(const State& state, double now_s);

// For node_exporter's textfile collector.
std::string prometheus_text(const Status& status, const std::string& job_name);

}  // namespace shakedown::supervise
