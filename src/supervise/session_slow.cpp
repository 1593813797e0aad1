#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "supervise/session.h"
#include "supervise/slow_restart.h"

namespace shakedown::supervise {
namespace {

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
