#include "checkpoints/asker.h"

#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

constexpr Seconds answer_patience{60};
constexpr Seconds gathering_allowance{15};
constexpr Seconds shortest_interval{1};
// After a first request that brought nothing to measure.
constexpr Seconds unmeasured_interval{1800};

}  // namespace

Asker::Asker(const CheckpointOptions& options, Watcher& watcher, Notes& notes)
    : options_(options),
      watcher_(watcher),
      notes_(notes),
      worker_([] { return unmeasured_interval; }, notes, "") {}

void Asker::start_over() {
  pending_.reset();
  since_.reset();
}

void Asker::see(const Write& write) {
  since_ = os::steady_now();
  if (!pending_) return;
  const std::optional<std::int64_t>& step = write.checkpoint.step;
  if (write.began < pending_->at && !(step && pending_->step && *step >= *pending_->step)) return;
  pending_.reset();
  watcher_.set_request(false);
  if (asked_for_the_last_) last_ = write.checkpoint;
}

bool Asker::awaits_first_sign() const {
  return pending_ && os::steady_now() - pending_->at < gathering_allowance &&
         (options_.request.possible() || options_.exit_signal);
}

void Asker::run_command(const std::string& command) {
  try {
    const os::Finished done = here_.run({.argv = {"/bin/sh", "-c", command}}, Seconds{3600});
    if (done.succeeded()) return;
    notes_.warn("the request command " +
                (done.status ? os::describe(*done.status) : "did not finish in an hour") + " " +
                in_quotes(trim(done.errors)));
  } catch (const Error& error) {
    if (!here_.is_cancelled()) notes_.warn("the request command did not run", error);
  }
}

std::optional<int> Asker::ask(const JobProgress& job, const std::string& why) {
  since_ = os::steady_now();
  pending_ = {*since_, job.step};
  const bool to_exit = asked_for_the_last_ && options_.exit_signal;
  if (!to_exit && !options_.request.possible()) return std::nullopt;
  notes_.tell(EventKind::checkpoint_asked, "asked for " + why, {{"step", job.step}});
  if (to_exit) return options_.exit_signal;
  watcher_.set_request(true);
  if (const std::optional<std::string>& command = options_.request.command) {
    worker_.post([this, command = *command] { run_command(command); });
  }
  return options_.request.signal;
}

std::optional<int> Asker::ask_if_due(const JobProgress& job, std::optional<Seconds> interval) {
  if (!options_.request.possible() || !job.running || !job.step) return std::nullopt;
  const Seconds now = os::steady_now();
  if (!since_) since_ = now;
  if (watcher_.in_flight()) return std::nullopt;
  if (pending_) {
    if (now - pending_->at < answer_patience + 3 * job.step_time.value_or(Seconds{0})) {
      return std::nullopt;
    }
    pending_.reset();
    was_ignored_ = true;
    notes_.warn(
        "the job was asked for a checkpoint, and none was seen to finish; check that it "
        "heeds the request, and look at `shakedown checkpoints " +
        shell_quote(options_.folder) + "`");
  }
  const Seconds wait = interval.value_or(was_ignored_ ? unmeasured_interval : Seconds{0});
  if (now - *since_ < std::max(wait, shortest_interval)) return std::nullopt;
  return ask(job, interval ? "a checkpoint" : "a checkpoint, to measure it");
}

std::optional<int> Asker::ask_for_the_last(const JobProgress& job) {
  asked_for_the_last_ = true;
  return ask(job, "the last checkpoint");
}

}  // namespace shakedown::checkpoints
