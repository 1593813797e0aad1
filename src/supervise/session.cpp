#include "supervise/session.h"

#include <thread>

#include "fleet/kubernetes/pods.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds idle_turn{0.05};
constexpr Seconds journal_patience{600};
constexpr Seconds stop_look_interval{0.25};

std::optional<Error> failure_in_ending(const JournalEvent& ended) {
  const std::string next_step = ended.details.value("next_step", "");
  if (ended.is_rejection()) return Error{ExitCode::rejected, {}, ended.text, next_step};
  if (ended.ending() == Ending::no_spare) return could_not_run(ended.text, next_step);
  return std::nullopt;
}

}  // namespace

Session::Session(fleet::Fleet& fleet, const Assignment& assignment, Observer& observer)
    : fleet_(fleet), assignment_(assignment), observer_(observer), journal_(assignment.out) {}

void Session::note(JournalEvent event) {
  const JournalEvent added = journal_.add(std::move(event));
  if (const std::optional<Error> error = journal_.flush()) {
    announcer_.warn(*error, ". The job cannot be restarted until then");
  }
  announcer_.announce(added, state());
  observer_.on_event(added);
}

void Session::await_journal() {
  for (const os::Deadline patience{journal_patience};;) {
    const std::optional<Error> error = journal_.flush();
    if (!error) return;
    // A folder that has never taken an event is a mistake, and no outage.
    if (!has_taken_over_ || patience.passed() || must_leave()) throw Error{*error};
    announcer_.warn(*error, ". Waiting for that, for up to " + format_duration(journal_patience));
    std::this_thread::sleep_for(4 * idle_turn);
    observer_.on_turn(*this);
  }
}

void Session::decide(JournalEvent event) {
  await_journal();
  const JournalEvent added = journal_.add(std::move(event));
  await_journal();
  announcer_.announce(added, state());
  observer_.on_event(added);
}

void Session::note_checkpoints() {
  for (JournalEvent& event : checkpoints_->take_notes()) {
    if (job_ && event.event == EventKind::checkpoint) job_->pace().add_checkpoint(now_s());
    note(std::move(event));
  }
}

void Session::poll_checkpoints() {
  const bool is_running = job_ && !state().attempts.back().stopped;
  checkpoints::JobProgress progress{.running = is_running};
  if (is_running) {
    progress.step = job_->last_step();
    if (const auto time_s = job_->pace().step_time_s()) progress.step_time = Seconds{*time_s};
  }
  for (const Attempt& attempt : state().attempts) {
    progress.run_time +=
        Seconds{(attempt.stopped ? attempt.stopped->at_s : now_s()) - attempt.started_s};
    if (attempt.has_failed()) ++progress.failures;
  }
  const std::optional<int> signal = checkpoints_->poll(progress);
  note_checkpoints();
  if (!signal || !is_running) return;
  for (const Host& host : state().hosts) {
    fleet_.ask(host.name, "signal_trainers",
               {{"signal", signal}, {"mark", job_->mark_on(host.name)}});
  }
}

void Session::turn() {
  if (checkpoints_) poll_checkpoints();
  for (JournalEvent& event : spares_.poll(state())) note(std::move(event));
  if (job_) job_->save_output();
  for (std::string& news : fleet_.take_news()) {
    note({.event = EventKind::connection, .text = std::move(news)});
  }
  if (next_look_for_stop_.passed()) {
    next_look_for_stop_ = os::Deadline{stop_look_interval};
    if (is_asked_to_stop(assignment_.out)) finish();
  }
  announcer_.notify();
  if (announcer_.is_due()) {
    journal_.flush();
    announcer_.publish(status());
  }
  observer_.on_turn(*this);
}

void Session::wait_until(const std::function<bool()>& condition) {
  for (os::Deadline next_turn{idle_turn}; !condition();) {
    std::this_thread::sleep_for(std::chrono::milliseconds{4});
    if (!next_turn.passed()) continue;
    next_turn = os::Deadline{idle_turn};
    turn();
  }
}

void Session::pause_for(Seconds time) {
  const os::Deadline end{time};
  wait_until([&] { return end.passed() || must_leave(); });
}

Status Session::status() const {
  Status status = status_of(state(), now_s());
  if (!job_) return status;
  const Pace& pace = job_->pace();
  status.step = job_->last_step();
  status.total_steps = job_->total_steps();
  status.last_step_at_s = pace.last_step_s();
  status.step_time_s = pace.step_time_s();
  status.hang_limit_s = pace.hang_limit().count();
  return status;
}

void Session::make_move() {
  turn();
  const Move move = next_move(state(), assignment_, spares_.view(state()), now_s());
  if (move.kind == Move::Kind::tear_down) return tear_down();
  if (move.kind == Move::Kind::record) {
    // The job may have finished a checkpoint in its last moment.
    if (move.events[0].ending() == Ending::gave_up &&
        !std::exchange(has_looked_for_progress_, true)) {
      find_resume_point(false);
      return;
    }
    for (const JournalEvent& event : move.events) decide(event);
  } else if (must_leave()) {
    decide(is_interrupted_ ? ended_event(Ending::interrupted, "the supervisor was told to stop")
                           : ended_event(Ending::deadline, "the deadline has come"));
  } else if (move.kind == Move::Kind::judge) {
    judge();
  } else if (move.kind == Move::Kind::replace) {
    replace(move);
  } else if (move.kind == Move::Kind::start) {
    start(move);
  } else {
    std::this_thread::sleep_for(idle_turn);
  }
}

Outcome Session::run() {
  if (is_finished_already()) {
    // Its last checkpoint may still have to be copied.
    open_checkpoints();
    announcer_.warn("the job was finished already, and was not started again");
    return conclude(std::nullopt);
  }
  take_over();
  try {
    succeed_predecessor();
    while (!state().ended) make_move();
  } catch (const Error& error) {
    if (job_ && !state().attempts.back().stopped) {
      note(job_->stopped_event(StopCause::interrupted, error.what()));
    }
    try {
      if (job_) tear_down();
    } catch (const Error& second) {
      announcer_.warn(second);
    }
    // An ending that the disk did not take waits to be written, and stands.
    if (!state().ended) note(ended_event(Ending::error, error.what(), error.next_step));
    return conclude(error);
  }
  return conclude(failure_in_ending(*state().ended));
}

Outcome Session::conclude(std::optional<Error> failure) {
  if (state().attempts.empty() || state().attempts.back().torn_down) {
    forget_launcher(assignment_.out);
    if (assignment_.launcher.pods) assignment_.launcher.pods->let_go();
  }
  announcer_.notify();
  checkpoints::CheckpointOutcome kept;
  if (checkpoints_) {
    kept = checkpoints_->finish(is_interrupted_, [&] {
      observer_.on_turn(*this);
      return is_interrupted_;
    });
    note_checkpoints();
  }
  spares_.finish(state());
  announcer_.publish(status_of(state(), state().ended ? state().ended->at_s : now_s()));
  announcer_.notify(true);
  if (!failure) failure = kept.failure ? kept.failure : journal_.flush();
  return {journal_.events(), failure, checkpoints_ ? std::optional(kept.summary) : std::nullopt,
          kept.text, announcer_.warnings()};
}

Outcome supervise(fleet::Fleet& fleet, const Assignment& assignment, Observer& observer) {
  Session session{fleet, assignment, observer};
  const Options& options = assignment.options;
  const auto limits = fleet.set_limits(options.silence_limit, options.unattended_limit);
  const std::shared_ptr<void> at_exit{
      nullptr, [&](void*) { fleet.set_limits(limits.first, limits.second); }};
  return session.run();
}

}  // namespace shakedown::supervise
