#include "checkpoints/checkpoints.h"

#include "checkpoints/outcome.h"
#include "checkpoints/state.h"

namespace shakedown::checkpoints {

Checkpoints::Checkpoints(const CheckpointOptions& options, const fleet::Launcher& launcher,
                         const Hosts& hosts, const std::string& out) {
  check_checkpoint_options(options);
  if (!options.folder.empty()) state_ = std::make_unique<State>(options, launcher, hosts, out);
}

Checkpoints::~Checkpoints() = default;

void Checkpoints::prepare_start(const Hosts& hosts, bool did_not_load) {
  if (!state_) return;
  state_->hosts = hosts;
  state_->failures_at_start = state_->job.failures;
  state_->is_watching = true;
  state_->prepared.reset();
  state_->asker.start_over();
  state_->preparing = state_->watcher.prepare(hosts, did_not_load);
}

std::optional<ResumePoint> Checkpoints::resume_point() {
  if (!state_) return ResumePoint{};
  std::future<ResumePoint>& preparing = state_->preparing;
  if (preparing.valid() && preparing.wait_for(Seconds{0}) == std::future_status::ready) {
    state_->prepared = preparing.get();
    state_->warn_if_nothing_is_saved();
  }
  return state_->prepared;
}

CheckpointAdvice Checkpoints::poll(const JobProgress& job) {
  if (!state_) return {};
  State& state = *state_;
  if (job.running && !std::exchange(state.is_watching, true)) state.watcher.adopt(state.hosts);
  state.see_progress(job);
  state.take_writes();
  std::optional<Seconds> interval = state.options.interval;
  const std::optional<IntervalAdvice> called_for = state.report_interval();
  if (!interval && called_for) interval = called_for->interval;

  CheckpointAdvice advice;
  if (const std::optional<Reclaiming> reclaiming = state.notices.earliest()) {
    state.guard.expect(*reclaiming, os::wall_clock_s());
    if (state.guard.update(state.facts_for_guard())) {
      advice.signal = state.asker.ask_for_the_last(job);
      if (state.copier) state.copier->retry_now();
    }
  }
  advice.closing = state.guard.closing();
  advice.stop = state.guard.should_stop();
  if (!advice.closing) advice.signal = state.asker.ask_if_due(job, interval);
  advice.notes = state.notes.take();
  return advice;
}

std::optional<Checkpoint> Checkpoints::newest() const {
  return state_ ? state_->watcher.newest() : std::nullopt;
}

bool Checkpoints::writing() const {
  return state_ && (state_->watcher.excuses_silence() || state_->asker.awaits_first_sign());
}

std::optional<Error> Checkpoints::folder_fault() const {
  return state_ ? state_->watcher.fault() : std::nullopt;
}

CheckpointOutcome Checkpoints::finish(bool hurry, const std::function<bool()>& interrupted) {
  if (!state_) return {};
  State& state = *state_;
  if (state.preparing.valid()) state.watcher.cancel();
  const bool ended_well = !hurry && state.job.failures == state.failures_at_start;
  // After a failure, a host that does not answer is likely to be gone for good.
  const os::Deadline patience{ended_well ? outage_patience : Seconds{0}};
  state.look_a_last_time(ended_well, patience, interrupted);
  if (!hurry) state.await_copy(patience, interrupted);
  state.take_writes();
  state.warn_if_nothing_is_saved();
  for (const Checkpoint& each : ended_well ? state.watcher.cut_off() : CheckpointList{}) {
    state.notes.warn("the job has ended, but " + each.name + " is not finished (" + each.evidence +
                     "), so it is neither copied nor resumed from");
  }
  state.memory.deadline.reset();
  if (state.written > 0 || state.options.deadline.at) remember_checkpoints(state.out, state.memory);

  const std::optional<Checkpoint> newest = state.watcher.newest();
  const bool has_worked = state.last_step || state.asker.asked_for_the_last();
  const bool is_up_to_date = newest && state.last_step && newest->step >= state.last_step;
  CheckpointOutcome outcome =
      outcome_of({.newest = newest,
                  .needed = state.watcher.needed(),
                  .written = state.written,
                  .advice = state.report_interval(),
                  .copies = state.copier ? std::optional(state.copier->status()) : std::nullopt,
                  .reclaiming = state.guard.reclaiming(),
                  .interrupted = hurry,
                  .has_worked = has_worked,
                  .closed = state.guard.closing(),
                  .last_is_missing = has_worked && !state.asker.last() && !is_up_to_date,
                  .now_s = os::wall_clock_s()},
                 state.options);
  const std::vector<CheckpointNote> earlier = state.notes.take();
  outcome.notes.insert(outcome.notes.begin(), earlier.begin(), earlier.end());
  return outcome;
}

}  // namespace shakedown::checkpoints
