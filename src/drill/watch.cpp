#include "drill/watch.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/progress.h"

namespace shakedown::drill {
namespace {

// A job that steps for this long, and for this many steady stretches, will not change its ways.
constexpr double drill_patience_s = 30;
constexpr std::int64_t drill_patience_stretches = 20;
constexpr double termination_patience_s = 600;

}  // namespace

DrillWatch::DrillWatch(const DrillOptions& drill, const job::JobSpec& job, Fault fault,
                       DrillResult result)
    : drill_(drill),
      rule_{drill.steady_steps, drill.useful_share},
      recovery_limit_(drill.limit.value_or(job.start_limit * 2)),
      window_(job.warmup, job.measure),
      fault_(std::move(fault)),
      result_(std::move(result)) {}

void DrillWatch::on_event(const JournalEvent& event) {
  if (decided_) return;
  if (!began_s_) began_s_ = event.at_s;
  const double after_fault_s = event.at_s - result_.fault_at_s.value_or(0);
  if (event.event == EventKind::started) {
    note_start(event);
  } else if (event.event == EventKind::stopped) {
    note_stop(event);
  } else if (event.event == EventKind::checkpoint && !result_.fault_at_s) {
    saw_checkpoint_ = true;
    checkpoint_step_ = event.step;
    stepped_since_checkpoint_ =
        event.step && !timeline_.before.empty() && timeline_.before.back().step > *event.step;
  } else if (event.event == EventKind::torn_down && timeline_.detected_s && !restarted_) {
    timeline_.torn_down_s = after_fault_s;
  } else if (event.event == EventKind::replaced && event.host == result_.host) {
    result_.replacement = event.new_host;
    result_.prepare_s = event.took_s;
    const auto host = std::ranges::find(event.hosts, event.new_host.value_or(""), &Host::name);
    if (host != event.hosts.end() && host->zone && result_.required_zone) {
      result_.replacement_in_zone = host->zone == result_.required_zone;
    }
  } else if (event.event == EventKind::replaced) {
    result_.warnings.push_back(fmt::format("The drill hurt {}, but the supervisor replaced {}.",
                                           result_.host.value_or(""), event.host.value_or("")));
  }
}

void DrillWatch::note_start(const JournalEvent& event) {
  running_ = true;
  if (!result_.fault_at_s) return;
  restarted_ = true;
  victim_is_gone_ = std::ranges::count(event.hosts, result_.host.value_or(""), &Host::name) == 0;
  timeline_.after.clear();
  steps_judged_ = 0;
  result_.world_size_after = total_slots(event.hosts);
  if (result_.replacement && !timeline_.replaced_s) {
    timeline_.replaced_s = event.at_s - *result_.fault_at_s;
  }
}

void DrillWatch::note_stop(const JournalEvent& event) {
  running_ = false;
  if (!event.is_failure()) return;
  if (!result_.fault_at_s) {
    decide(DrillOutcome::failed, "the job failed before the drill's fault: " + event.text);
  } else if (drill_.job_recovers) {
    decide(DrillOutcome::failed, "the job did not recover by its own means: " + event.text);
  } else if (restarted_) {
    result_.warnings.push_back("The job failed again as it recovered from the drill: " +
                               event.text);
  } else {
    timeline_.detected_s = event.at_s - *result_.fault_at_s;
    timeline_.before.insert(timeline_.before.end(), timeline_.after.begin(), timeline_.after.end());
    timeline_.after.clear();
  }
}

void DrillWatch::on_step(const StepRecord& step, double at_s) {
  if (decided_) return;
  const verdict::SeenStep seen{at_s - result_.fault_at_s.value_or(0), step.step, step.steps,
                               step.step_time_s, step.timestamp_s};
  if (result_.fault_at_s) {
    (running_ || restarted_ ? timeline_.after : timeline_.before).push_back(seen);
    return;
  }
  if (window_.is_warm()) timeline_.before.push_back(seen);
  window_.add_record(step.steps, Seconds{at_s});
  stepped_since_checkpoint_ = saw_checkpoint_ && step.step > checkpoint_step_.value_or(0);
}

void DrillWatch::on_turn(supervise::Control& control) {
  const double now_s = control.now_s();
  try {
    if (inflicted_.valid() && inflicted_.wait_for(Seconds{0}) == std::future_status::ready) {
      inflicted_.get();
    }
    if (!decided_ && result_.fault_at_s) {
      judge_recovery(now_s - *result_.fault_at_s);
    } else if (!decided_ && running_ && is_ready_for_fault(now_s)) {
      inflict_fault(control);
    }
  } catch (const Error& error) {
    decide(DrillOutcome::not_run, fmt::format("{}; {}", error.what(), error.next_step));
  }
  if (decided_) control.finish();
}

bool DrillWatch::is_ready_for_fault(double now_s) const {
  if (std::ssize(timeline_.before) < drill_.steady_steps) return false;
  if (stepped_since_checkpoint_ || !drill_.needs_checkpoint) return true;
  // Where the recipe names the folder, a checkpoint is sure to come.
  const bool waited_long = now_s - began_s_.value_or(now_s) > recovery_limit_.count();
  return window_.is_over() && (!drill_.checkpoints || waited_long);
}

void DrillWatch::inflict_fault(supervise::Control& control) {
  const double at_s = control.now_s();
  inflicted_ = fault_(control);
  timeline_.landed_s = control.now_s() - at_s;
  result_.fault_at_s = at_s;
  for (verdict::SeenStep& step : timeline_.before) step.at_s -= at_s;
  os::progress::note(fmt::format("drill: {} on {} after step {}", result_.fault,
                                 result_.host.value_or(""), timeline_.before.back().step));
}

verdict::DrillTimeline DrillWatch::timeline() const {
  verdict::DrillTimeline seen = timeline_;
  if (drill_.job_recovers) verdict::split_at_own_restart(seen);
  return seen;
}

// A job that steps on as if nothing had happened has shown no recovery.
bool DrillWatch::was_interrupted(const verdict::DrillTimeline& seen) const {
  if (drill_.job_recovers) return verdict::shows_a_restart(seen);
  // A host that is being shut down may take the job back for a while.
  return restarted_ && (victim_is_gone_ || drill_.fault != FaultKind::terminate);
}

void DrillWatch::judge_recovery(double now_s) {
  if (now_s > recovery_limit_.count()) {
    return decide(DrillOutcome::failed,
                  "it had not recovered after " + format_duration(recovery_limit_));
  }
  if (std::exchange(steps_judged_, timeline_.after.size()) == timeline_.after.size()) return;
  const verdict::DrillTimeline seen = timeline();
  if (seen.after.empty()) return;
  const bool interrupted = was_interrupted(seen);
  if (interrupted && verdict::first_useful_step(seen, rule_))
    return decide(DrillOutcome::recovered);
  const auto new_steps = std::ranges::count_if(seen.after, [&](const verdict::SeenStep& step) {
    return step.step > seen.before.back().step;
  });
  if (new_steps < drill_patience_stretches * drill_.steady_steps ||
      now_s - seen.after.front().at_s < drill_patience_s) {
    return;
  }
  if (interrupted) return decide(DrillOutcome::failed, "it resumed, but not at its former pace");
  // A provider may take minutes over it.
  if (drill_.fault == FaultKind::terminate && now_s < termination_patience_s) return;
  decide(DrillOutcome::not_run,
         drill_.job_recovers
             ? "the job's steps went on unbroken, so it did not depend on that worker"
             : "the job went on, and the supervisor saw no failure; if it restarts its own "
               "workers, write recovery = \"job\" under [drill]");
}

void DrillWatch::decide(DrillOutcome outcome, std::optional<std::string> why) {
  decided_ = true;
  result_.outcome = outcome;
  result_.why = std::move(why);
}

void DrillWatch::note_ending(const supervise::Outcome& outcome) {
  const auto ended = std::ranges::find(outcome.events, EventKind::ended, &JournalEvent::event);
  const auto cause = ended == outcome.events.end() ? std::nullopt : ended->ending();
  const std::string why = outcome.failure ? outcome.failure->what() : "it was interrupted";
  if (cause == Ending::finished) {
    // A short job is judged by the steps that it had left.
    const verdict::DrillTimeline seen = timeline();
    rule_.steady_steps = 1;
    if (was_interrupted(seen) && verdict::first_useful_step(seen, rule_)) {
      return decide(DrillOutcome::recovered);
    }
    return decide(DrillOutcome::not_run,
                  fmt::format("the job came to its end before {}; let it run for longer",
                              result_.fault_at_s ? "it had shown a recovery" : "the fault"));
  }
  const bool gave_up =
      result_.fault_at_s && (cause == Ending::gave_up || cause == Ending::no_spare);
  decide(gave_up ? DrillOutcome::failed : DrillOutcome::not_run, why);
}

DrillResult DrillWatch::result(const supervise::Outcome& outcome) {
  if (!decided_) note_ending(outcome);
  if (!result_.fault_at_s) return result_;
  verdict::DrillTimeline seen = timeline();
  if (!was_interrupted(seen)) seen.after.clear();
  verdict::time_phases(seen, rule_, result_);
  if (!result_.first_step_after) return result_;
  result_.resumed_from_checkpoint = *result_.first_step_after > 1;
  if (result_.outcome == DrillOutcome::recovered && saw_checkpoint_ &&
      result_.resumed_from_checkpoint == false) {
    decide(DrillOutcome::failed, "it began again at its first step, though it had a checkpoint");
  }
  return result_;
}

}  // namespace shakedown::drill
