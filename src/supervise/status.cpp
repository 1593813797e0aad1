#include "supervise/status.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/calendar.h"
#include "core/json.h"
#include "core/text.h"
#include "supervise/blame.h"

namespace shakedown::supervise {
namespace {

// Judged by where the next start that got as far as a step took up the work.
std::optional<std::int64_t> steps_lost_in(const State& state, std::size_t index) {
  const std::optional<JournalEvent>& stopped = state.attempts[index].stopped;
  if (!stopped || !stopped->step) return std::nullopt;
  for (std::size_t next = index + 1; next < state.attempts.size(); ++next) {
    if (const auto& before = state.attempts[next].step_before) {
      return std::max<std::int64_t>(*stopped->step - *before, 0);
    }
  }
  return std::nullopt;
}

// After a fall-back it may be more than this start's own work.
double lost_work_in(const State& state, std::size_t index, double begin_s, double end_s) {
  const Attempt& attempt = state.attempts[index];
  if (!attempt.stopped || attempt.stopped->stop_cause() == StopCause::finished) return 0;
  const std::optional<std::int64_t> steps = steps_lost_in(state, index);
  if (steps && attempt.stopped->step && attempt.step_before) {
    const auto done = std::max<std::int64_t>(*attempt.stopped->step - *attempt.step_before, 1);
    return std::max(end_s - begin_s - attempt.checkpoint_s, 0.0) * static_cast<double>(*steps) /
           static_cast<double>(done);
  }
  return std::max(end_s - attempt.last_checkpoint_s.value_or(begin_s), 0.0);
}

RunState phase_of(const State& state) {
  if (state.ended) return RunState::ended;
  if (state.waiting_since_s) return RunState::waiting;
  if (state.attempts.empty()) return RunState::starting;
  return state.attempts.back().stopped ? RunState::recovering : RunState::running;
}

std::string phase_cell(std::optional<Seconds> time) {
  return time ? format_duration(*time) : unknown;
}

std::string ending_in_words(const Status& status) {
  static const std::map<std::optional<Ending>, std::string> words = {
      {Ending::finished, "The job finished"},
      {Ending::gave_up, "The supervisor gave up"},
      {Ending::no_spare, "The job ran out of spare hosts"},
      {Ending::transport, "The job was stopped for using the wrong network"},
      {Ending::deadline, "The job was stopped for its deadline"},
      {Ending::interrupted, "The job was interrupted"},
      {Ending::diverged, "The job was stopped for a lasting NaN loss"}};
  const auto found = words.find(named<Ending>(status.outcome.value_or("")));
  return found == words.end() ? "An error ended the job" : found->second;
}

Table interruptions_table(const std::vector<Recovery>& recoveries) {
  Table table{{"when", "cause", "blame", "detect", "teardown", "replace", "restore", "steps lost"}};
  for (const Recovery& recovery : recoveries) {
    const std::string hosts = recovery.hosts.empty() || recovery.blame == name_of(Blame::job)
                                  ? ""
                                  : " " + list_briefly(recovery.hosts, 3);
    table.rows.push_back({format_utc(recovery.at_s), recovery.cause,
                          recovery.blame.value_or(name_of(Blame::nobody)) + hosts,
                          phase_cell(recovery.detect), phase_cell(recovery.teardown),
                          phase_cell(recovery.replace), phase_cell(recovery.restore),
                          recovery.lost_steps ? std::to_string(*recovery.lost_steps) : unknown});
  }
  return table;
}

}  // namespace

TimeAccount account_for_time(const State& state, double now_s) {
  const bool prints_steps = state.has_stepped();
  TimeAccount time{.wall = Seconds{now_s - state.began_s.value_or(now_s)},
                   .has_steps = prints_steps};
  Seconds work{0};
  for (std::size_t i = 0; i < state.attempts.size(); ++i) {
    const Attempt& attempt = state.attempts[i];
    const std::optional<JournalEvent>& stopped = attempt.stopped;
    const double end_s =
        std::max(stopped ? stopped->since_s.value_or(stopped->at_s) : now_s, attempt.started_s);
    const double begin_s =
        std::min(attempt.working_since_s.value_or(prints_steps ? end_s : attempt.started_s), end_s);
    const double checkpoint_s = std::min(attempt.checkpoint_s, end_s - begin_s);
    time.checkpoint += Seconds{checkpoint_s};
    work += Seconds{end_s - begin_s - checkpoint_s};
    time.lost_work += Seconds{lost_work_in(state, i, begin_s, end_s)};
    if (stopped) time.detection += Seconds{std::max(stopped->at_s - end_s, 0.0)};
  }
  time.lost_work = std::min(time.lost_work, work);
  time.useful = work - time.lost_work;
  time.restart = std::max(time.wall - work - time.checkpoint - time.detection, Seconds{0});
  return time;
}

std::vector<Recovery> recoveries_of(const State& state) {
  std::vector<Recovery> all;
  for (std::size_t i = 0; i < state.attempts.size(); ++i) {
    const Attempt& attempt = state.attempts[i];
    if (!attempt.stopped || attempt.stopped->stop_cause() == StopCause::finished) continue;
    const JournalEvent& stopped = *attempt.stopped;
    if (is_meant(stopped.stop_cause()) && i + 1 == state.attempts.size()) continue;
    Recovery recovery{.at_s = stopped.at_s,
                      .cause = stopped.cause.value_or(""),
                      .text = stopped.text,
                      .lost_steps = steps_lost_in(state, i),
                      .culprits = culprits_of(attempt)};
    if (stopped.since_s) recovery.detect = Seconds{stopped.at_s - *stopped.since_s};
    if (attempt.blamed) {
      recovery.blame = attempt.blamed->cause;
      recovery.hosts = names_of(attempt.blamed->hosts);
    }
    if (attempt.torn_down) recovery.teardown = Seconds{attempt.torn_down->at_s - stopped.at_s};
    if (attempt.torn_down && i + 1 < state.attempts.size()) {
      const Attempt& next = state.attempts[i + 1];
      recovery.replace = Seconds{next.started_s - attempt.torn_down->at_s};
      if (next.working_since_s) recovery.restore = Seconds{*next.working_since_s - next.started_s};
    }
    all.push_back(std::move(recovery));
  }
  return all;
}

Status status_of(const State& state, double now_s) {
  Status status{{.outcome = state.ended ? state.ended->cause : std::nullopt,
                 .restarts = std::max(static_cast<int>(state.attempts.size()) - 1, 0),
                 .hosts = names_of(state.hosts),
                 .spares = names_of(state.spares),
                 .time = account_for_time(state, now_s)},
                now_s,
                phase_of(state)};
  status.checkpoint_step = state.best_checkpoint.step;
  status.goodput = status.time.goodput();
  for (const Cordon& cordon : state.cordons) status.cordoned.push_back(cordon.host.name);
  for (const Suspicion& suspicion : state.suspicions) {
    if (state.is_benched(suspicion.host.name)) status.benched.push_back(suspicion.host.name);
  }
  for (const Attempt& attempt : state.attempts) {
    if (attempt.stopped && attempt.stopped->step) status.step = attempt.stopped->step;
    if (attempt.stop_details.total_steps) status.total_steps = attempt.stop_details.total_steps;
  }
  if (state.ended && state.ended->ending() == Ending::finished && !state.attempts.empty() &&
      !state.attempts.back().stop_details.total_steps) {
    status.unchecked.emplace_back(
        "whether the job took all its steps, since its log names no total");
  }
  return status;
}

Table time_table(const TimeAccount& time) {
  return {{"useful", "checkpoints", "detection", "restarts", "lost work"},
          {{phase_cell(time.useful), phase_cell(time.checkpoint), phase_cell(time.detection),
            phase_cell(time.restart), phase_cell(time.lost_work)}}};
}

Blocks status_blocks(const Status& status, const std::vector<Recovery>& recoveries) {
  const TimeAccount& time = status.time;
  std::vector<std::string> lines = {
      fmt::format("{} after {} and {}. Its goodput, the useful share of that time, is {}.",
                  ending_in_words(status), format_duration(time.wall),
                  counted(static_cast<std::size_t>(status.restarts), "restart"),
                  status.goodput ? fmt::format("{:.1f}%", 100 * *status.goodput) : unknown)};
  for (const std::string& what : status.unchecked) lines.push_back("Not checked: " + what);
  if (!status.cordoned.empty()) lines.push_back("Cordoned: " + join(status.cordoned, ", "));
  if (!status.benched.empty())
    lines.push_back("Set aside on suspicion: " + join(status.benched, ", "));
  if (!recoveries.empty() && !recoveries.back().culprits.empty())
    lines.push_back("The last culprit: " + recoveries.back().culprits.front().evidence);
  Blocks blocks = {Lines{lines}, time_table(time)};
  if (!recoveries.empty()) blocks.emplace_back(interruptions_table(recoveries));
  return blocks;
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
  gauge("job_running", "1 while the job runs.",
        std::optional(status.state == RunState::running ? 1 : 0));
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
  sample("time_seconds", ",use=\"useful\"", status.time.useful.count());
  sample("time_seconds", ",use=\"checkpoint\"", status.time.checkpoint.count());
  sample("time_seconds", ",use=\"detection\"", status.time.detection.count());
  sample("time_seconds", ",use=\"restart\"", status.time.restart.count());
  sample("time_seconds", ",use=\"lost_work\"", status.time.lost_work.count());
  return text;
}

}  // namespace shakedown::supervise
