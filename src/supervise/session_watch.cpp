#include <fmt/format.h>

#include <algorithm>

#include "diagnose/finding.h"
#include "diagnose/survey.h"
#include "supervise/session.h"
#include "supervise/slow_watch.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds length_of_an_inquest{0.5};
constexpr double shortest_stall_s = 7;
constexpr Seconds running_turn{0.05};
constexpr Seconds mention_missing_steps_after{30};
constexpr const char* no_steps_read = "no step has been read";

// A pause like an earlier one, such as an evaluation, is not looked into.
double stall_limit_s(const Pace& pace) {
  return std::max(
      {shortest_stall_s, 8 * pace.step_time_s().value_or(0), 1.5 * pace.longest_pause_s()});
}

bool is_any_culprit_at_work(const diagnose::Scene& scene, const diagnose::Finding& finding) {
  return std::ranges::any_of(scene.ranks, [&](const diagnose::RankView& rank) {
    return rank.is_at_work && std::ranges::any_of(finding.culprits, [&](const auto& culprit) {
             return culprit.host == rank.host && culprit.rank == rank.rank;
           });
  });
}

// Finds who holds up one start of the job: early, when its steps stop coming, and once more before
// it is killed. What it saw stays in --out, under incidents/START.
class Inquest {
 public:
  Inquest(fleet::Fleet& fleet, RunningJob& job, const JournalWriter& journal, os::Path out)
      : fleet_(fleet), job_(job), journal_(journal), out_(std::move(out)) {}

  // Never waits. Gives a `stalled` event, once for each stall in which a rank is to blame.
  std::optional<JournalEvent> follow() {
    const Pace& pace = job_.pace();
    if (pace.due_since_s() != since_s_) {
      since_s_ = pace.due_since_s();
      looked_after_s_ = 0;
      survey_.reset();
      finding_.reset();
      is_reported_ = is_last_look_ = false;
    }
    // The last look begins just before the limit, so that it does not delay the restart.
    if (job_.hang(length_of_an_inquest)) {
      has_last_look();
      return std::nullopt;
    }
    is_last_look_ = false;
    const double still_s = journal_.now_s() - since_s_;
    if (!survey_ && pace.last_step_s() &&
        still_s > std::max(stall_limit_s(pace), 1.5 * looked_after_s_)) {
      begin_look();
    }
    if (!survey_ || !survey_->is_over()) return std::nullopt;
    end_look();
    if (is_any_culprit_at_work(scene_, *finding_)) finding_.reset();
    if (!finding_ || finding_->culprits.empty() || std::exchange(is_reported_, true))
      return std::nullopt;
    return with_evidence({.event = EventKind::stalled,
                          .text = "the job stands still, and is left running for now",
                          .step = job_.last_step(),
                          .since_s = since_s_});
  }

  // For a job that is taken for hung, or about to be. The first call begins the look.
  bool has_last_look() {
    if (!std::exchange(is_last_look_, true)) begin_look();
    if (survey_ && survey_->is_over()) end_look();
    return !survey_;
  }

  // A failure's `stopped` event gains what was found since the last step.
  JournalEvent with_findings(JournalEvent stopped) {
    const std::optional<StopCause> cause = stopped.stop_cause();
    if (!finding_ || scene_.ranks.empty() || since_s_ != job_.pace().due_since_s()) return stopped;
    // The job's own timeout may end a hang before we do.
    const bool has_timed_out = cause == StopCause::crash && !finding_->culprits.empty();
    return cause == StopCause::hang || has_timed_out ? with_evidence(std::move(stopped)) : stopped;
  }

 private:
  void begin_look() {
    looked_after_s_ = journal_.now_s() - since_s_;
    survey_.emplace(
        fleet_, journal_.state().hosts,
        [&](const std::string& host) { return diagnose::JobChoice{.mark = job_.mark_on(host)}; },
        length_of_an_inquest);
  }

  void end_look() {
    scene_ = survey_->take();
    survey_.reset();
    scene_.still_s = journal_.now_s() - job_.pace().last_step_s().value_or(since_s_);
    // The steps have stopped, so its counts are not just passing through a difference.
    if (scene_.ras) scene_.ras->is_confirmed = true;
    // Whether a host that we cannot reach is lost is for its neighbours to say.
    for (diagnose::HostView& host : scene_.hosts) host.is_silent = false;
    finding_ = diagnose::find_odd_one(scene_);
  }

  JournalEvent with_evidence(JournalEvent event) const {
    event.text += ": " + finding_->summary;
    if (!finding_->culprits.empty()) event.host = finding_->culprits[0].host;
    event.details["culprits"] = finding_->culprits;
    event.details["summary"] = finding_->summary;
    event.details["places"] = finding_->places;
    const os::Path folder =
        os::Path("incidents") / std::to_string(journal_.state().attempts.size());
    try {
      os::write_file_atomically(out_ / folder / diagnose::scene_file_name, to_text(scene_) + "\n");
      event.details["evidence"] = folder.string();
    } catch (const Error& error) {
      event.text += fmt::format(" (the evidence is not kept: {})", error.what());
    }
    return event;
  }

  fleet::Fleet& fleet_;
  RunningJob& job_;
  const JournalWriter& journal_;
  os::Path out_;
  std::optional<diagnose::Survey> survey_;
  // Of the present stall.
  double since_s_ = 0;
  double looked_after_s_ = 0;
  diagnose::Scene scene_;
  std::optional<diagnose::Finding> finding_;
  bool is_reported_ = false;
  bool is_last_look_ = false;
};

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
std::optional<Seconds> time_left_to(RunningJob& job, const State& state, double now_s) {
  std::optional<Seconds> left;
  if (state.deadline_s) left = Seconds{*state.deadline_s - now_s};
  const std::optional<std::int64_t> total = job.total_steps();
  const std::optional<std::int64_t> step = job.last_step();
  if (!total || !step) return left;
  const Seconds to_end{static_cast<double>(*total - *step) * job.pace().step_time_s().value_or(0)};
  return std::min(to_end, left.value_or(to_end));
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
    if (!is_closing()) return event;
    return job_->stopped_event(StopCause::deadline,
                               "the job ended once its last checkpoint was asked for");
  }
  if (is_past_deadline()) return job_->stopped_event(StopCause::deadline, "the deadline has come");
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
  if (!ratio && std::exchange(slow_since_s_, std::nullopt) && !slow && state().slowdown) {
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
  if (!slow || !has_just_saved || assignment_.watch_only || is_closing()) return std::nullopt;
  const std::optional<std::string> reason = case_for_restart(
      state(), assignment_.options, *slow, time_left_to(*job_, state(), now_s()), now_s());
  if (!reason) return std::nullopt;
  JournalEvent event = job_->stopped_event(StopCause::slowdown, slow->text + "; " + *reason);
  event.details["slow_since_s"] = slow->since_s;
  if (!slow->culprits.empty()) event.details["culprits"] = slow->culprits;
  return event;
}

}  // namespace shakedown::supervise
