#include "supervise/account.h"

#include <algorithm>

#include "supervise/blame.h"

namespace shakedown::supervise {
namespace {

double work_end_s(const Attempt& attempt, double now_s) {
  return attempt.stopped ? attempt.stopped->since_s.value_or(attempt.stopped->at_s) : now_s;
}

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

}  // namespace

TimeAccount account_for_time(const State& state, double now_s) {
  const bool prints_steps = state.has_stepped();
  TimeAccount time{.wall = Seconds{now_s - state.began_s.value_or(now_s)},
                   .has_steps = prints_steps};
  Seconds work{0};
  for (std::size_t i = 0; i < state.attempts.size(); ++i) {
    const Attempt& attempt = state.attempts[i];
    const double end_s = std::max(work_end_s(attempt, now_s), attempt.started_s);
    const double begin_s =
        std::min(attempt.working_since_s.value_or(prints_steps ? end_s : attempt.started_s), end_s);
    const double checkpoint_s = std::min(attempt.checkpoint_s, end_s - begin_s);
    time.checkpoint += Seconds{checkpoint_s};
    work += Seconds{end_s - begin_s - checkpoint_s};
    time.lost_work += Seconds{lost_work_in(state, i, begin_s, end_s)};
    if (attempt.stopped) time.detection += Seconds{std::max(attempt.stopped->at_s - end_s, 0.0)};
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
    const bool was_meant = stopped.stop_cause() == StopCause::deadline ||
                           stopped.stop_cause() == StopCause::interrupted;
    if (was_meant && i + 1 == state.attempts.size()) continue;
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

int restarts_of(const State& state) {
  return std::max(static_cast<int>(state.attempts.size()) - 1, 0);
}

}  // namespace shakedown::supervise
