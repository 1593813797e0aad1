#include "supervise/status.h"

#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"

namespace shakedown::supervise {
namespace {

std::string phase_of(const State& state) {
  if (state.ended) return "ended";
  if (state.waiting_since_s) return "waiting";
  if (state.attempts.empty()) return "starting";
  return state.attempts.back().stopped ? "recovering" : "running";
}

}  // namespace

Status status_of(const State& state, double now_s) {
  Status status{.at_s = now_s,
                .state = phase_of(state),
                .outcome = state.ended ? state.ended->cause : std::nullopt,
                .restarts = restarts_of(state),
                .hosts = names_of(state.hosts),
                .spares = names_of(state.spares),
                .time = account_for_time(state, now_s),
                .checkpoint_step = state.best_checkpoint.step};
  status.goodput = status.time.goodput();
  for (const Cordon& cordon : state.cordons) status.cordoned.push_back(cordon.host.name);
  for (const Suspicion& suspicion : state.suspicions) {
    if (state.is_benched(suspicion.host.name)) status.benched.push_back(suspicion.host.name);
  }
  for (const Attempt& attempt : state.attempts) {
    if (attempt.stopped && attempt.stopped->step) status.step = attempt.stopped->step;
  }
  if (state.ended && state.ended->ending() == Ending::finished && !state.attempts.empty() &&
      !state.attempts.back().stop_details.total_steps) {
    status.unchecked.emplace_back(
        "whether the job took all its steps, since its log names no total");
  }
  return status;
}

std::string prometheus_text(const Status& status, const std::string& job_name) {
  const std::string run =
      "run=\"" +
      replace_all(replace_all(replace_all(job_name, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") +
      "\"";
  std::string text;
  const auto family = [&](const char* name, const char* type, const char* help) {
    text += fmt::format("# HELP shakedown_{0} {1}\n# TYPE shakedown_{0} {2}\n", name, help, type);
  };
  const auto sample = [&](const char* name, const std::string& labels, auto value) {
    text += fmt::format("shakedown_{}{{{}{}}} {}\n", name, run, labels, value);
  };
  const auto gauge = [&](const char* name, const char* help, const auto& value) {
    if (!value) return;
    family(name, "gauge", help);
    sample(name, "", *value);
  };
  gauge("updated_timestamp_seconds", "When this file was written.", std::optional(status.at_s));
  gauge("job_running", "1 while the job runs.", std::optional(status.state == "running" ? 1 : 0));
  family("restarts_total", "counter", "Starts of the job after the first.");
  sample("restarts_total", "", status.restarts);
  gauge("goodput_ratio", "The useful share of the wall time.", status.goodput);
  gauge("step", "The latest step.", status.step);
  gauge("last_step_timestamp_seconds", "When the latest step came.", status.last_step_at_s);
  gauge("step_time_seconds", "The median of the latest steps.", status.step_time_s);
  gauge("checkpoint_step", "The step of the newest finished checkpoint.", status.checkpoint_step);
  family("hosts", "gauge", "Hosts by their role.");
  sample("hosts", ",role=\"job\"", status.hosts.size());
  sample("hosts", ",role=\"spare\"", status.spares.size());
  sample("hosts", ",role=\"benched\"", status.benched.size());
  sample("hosts", ",role=\"cordoned\"", status.cordoned.size());
  family("time_seconds", "gauge", "The wall time by its use.");
  sample("time_seconds", ",use=\"useful\"", status.time.useful_s);
  sample("time_seconds", ",use=\"checkpoint\"", status.time.checkpoint_s);
  sample("time_seconds", ",use=\"detection\"", status.time.detection_s);
  sample("time_seconds", ",use=\"restart\"", status.time.restart_s);
  sample("time_seconds", ",use=\"lost_work\"", status.time.lost_work_s);
  return text;
}

}  // namespace shakedown::supervise
