#include <fmt/format.h>

#include <algorithm>

#include "supervise/inquest.h"
#include "supervise/session.h"
#include "supervise/slow_watch.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds running_turn{0.05};
constexpr Seconds mention_missing_steps_after{30};
constexpr const char* no_steps_read = "no step has been read";

JournalEvent stepping_event(const StepRecord& step, double started_s, double now_s) {
  const double took_s = step.step_time_s * static_cast<double>(step.steps);
  return {.event = EventKind::stepping,
          .text = fmt::format("step {} is done, {} after the start", step.step,
                              format_duration(Seconds{now_s - started_s})),
          .step = step.step,
          .since_s = std::max(now_s - took_s, started_s),
          .details = {{"steps", step.steps}}};
}

// Until the job's last step, or the loss of its hosts.
std::optional<Seconds> time_left_to(RunningJob& job, const JournalEvents& events, double now_s) {
  std::optional<Seconds> left;
  for (const JournalEvent& event : events) {
    if (event.event == EventKind::began) left.reset();
    if (event.event == EventKind::deadline)
      left = Seconds{event.details.value("at_s", now_s) - now_s};
  }
  const std::optional<std::int64_t> total = job.total_steps();
  const std::optional<std::int64_t> step = job.last_step();
  if (!total || !step) return left;
  const Seconds to_end{static_cast<double>(*total - *step) * job.pace().step_time_s().value_or(0)};
  return std::min(to_end, left.value_or(to_end));
}

bool was_last_called_slow(const JournalEvents& events) {
  const auto last = std::find_if(events.rbegin(), events.rend(), [](const JournalEvent& event) {
    return event.event == EventKind::slowed || event.event == EventKind::sped_up;
  });
  return last != events.rend() && last->event == EventKind::slowed;
}

}  // namespace

JournalEvent Session::watch() {
  Inquest inquest{fleet_, *job_, journal_, assignment_.out};
  while (true) {
    for (const StepRecord& step : job_->listen(os::Deadline{running_turn})) {
      const Attempt& attempt = state().attempts.back();
      if (job_->first_step_is_new() || !attempt.working_since_s) {
        JournalEvent event = stepping_event(step, attempt.started_s, now_s());
        event.details["transport"] = job_->transport();
        note(std::move(event));
        announcer_.withdraw(no_steps_read);
      }
      observer_.on_step(step, now_s());
    }
    if ((checkpoints_ && checkpoints_->writing()) || fleet_.is_deaf()) job_->pace().excuse(now_s());
    if (std::optional<JournalEvent> event = reason_to_stop()) {
      if (event->stop_cause() == StopCause::finished && !state().has_stepped()) {
        announcer_.withdraw(no_steps_read);
        announcer_.warn(fmt::format(
            "{}, so the goodput is unknown, and so is whether the job reached its end: {}",
            no_steps_read, job_->why_no_steps()));
      }
      if (event->stop_cause() == StopCause::hang)
        wait_until([&] { return inquest.has_last_look() || must_leave(); });
      return inquest.with_findings(std::move(*event));
    }
    if (std::optional<JournalEvent> event = inquest.follow()) note(std::move(*event));
    turn();
    if (std::optional<JournalEvent> event = next_consequence(state())) note(std::move(*event));
    warn_of_missing_steps();
  }
}

void Session::warn_of_missing_steps() {
  const Seconds waited{now_s() - state().attempts.back().started_s};
  const std::optional<Seconds> limit = assignment_.options.start_limit;
  if (job_->pace().has_ever_stepped() ||
      waited < std::min(mention_missing_steps_after, limit.value_or(Seconds::max()) / 2)) {
    return;
  }
  announcer_.warn(fmt::format(
      "{} yet. Until one is, slowdowns, NaN losses and the goodput are not watched, and {}: {}",
      no_steps_read,
      limit ? "the job will be taken for hung after " + format_duration(*limit)
            : "a hang is noticed only if the job stops printing, writing and working",
      job_->why_no_steps()));
}

std::optional<JournalEvent> Session::reason_to_stop() {
  if (std::optional<JournalEvent> event = job_->end()) {
    if (!is_closing_) return event;
    return job_->stopped_event(StopCause::deadline,
                               "the job ended once its last checkpoint was asked for");
  }
  if (is_past_deadline_) return job_->stopped_event(StopCause::deadline, "the deadline has come");
  if (is_interrupted_) {
    return job_->stopped_event(StopCause::interrupted, "the supervisor was told to stop");
  }
  return stop_for_slowness();
}

std::optional<Slowness> Session::watch_for_slowness() {
  SlowWatch& watch = job_->slow_watch();
  if (std::optional<JournalEvent> event = watch.poll(now_s())) {
    const auto culprits = watch.slowness().value_or(Slowness{}).culprits;
    if (const std::optional<std::string> host = earlier_slow_host(state(), culprits)) {
      event->text += fmt::format(
          "; it was slow on {} too, so the cause is the rank's own work or data, and no host",
          *host);
    }
    note(std::move(*event));
  }
  std::optional<Slowness> slow = watch.slowness();
  const std::optional<double> ratio = job_->pace().slowdown();
  if (!ratio && std::exchange(slow_since_s_, std::nullopt) && !slow &&
      was_last_called_slow(journal_.events())) {
    note({.event = EventKind::sped_up, .text = "the slowdown has eased"});
  }
  if (slow && !slow->culprits.empty()) return slow;
  // Without a culprit, only a large slowdown is worth the tests that a restart allows.
  if (!ratio) return std::nullopt;
  const Seconds slow_for = assignment_.options.slow_for;
  const std::string text = fmt::format("for {} steps have taken {} times as long as before",
                                       format_duration(slow_for), format_number(*ratio));
  if (!slow_since_s_) {
    slow_since_s_ = now_s() - slow_for.count();
    if (!slow) {
      note({.event = EventKind::slowed,
            .text = text,
            .since_s = slow_since_s_,
            .details = {{"ratio", *ratio}}});
    }
  }
  return Slowness{.since_s = slow_since_s_.value_or(0), .ratio = *ratio, .text = text};
}

std::optional<JournalEvent> Session::stop_for_slowness() {
  const std::optional<Slowness> slow = watch_for_slowness();
  // Only at a checkpoint does a restart cost no work.
  const std::optional<double> saved_s = state().attempts.back().last_checkpoint_s;
  const bool has_just_saved = std::exchange(weighed_checkpoint_s_, saved_s) != saved_s && saved_s;
  if (!slow || !has_just_saved || assignment_.watch_only || is_closing_) return std::nullopt;
  const std::optional<std::string> reason =
      case_for_restart(state(), assignment_.options, *slow,
                       time_left_to(*job_, journal_.events(), now_s()), now_s());
  if (!reason) return std::nullopt;
  JournalEvent event = job_->stopped_event(StopCause::slowdown, slow->text + "; " + *reason);
  event.details["slow_since_s"] = slow->since_s;
  if (!slow->culprits.empty()) event.details["culprits"] = slow->culprits;
  return event;
}

}  // namespace shakedown::supervise
