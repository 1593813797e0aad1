// What becomes of the checkpoints once the job is gone for good.

#include <fmt/format.h>

#include "checkpoints/checkpoints.h"
#include "core/calendar.h"
#include "core/text.h"

namespace shakedown::checkpoints {

void Checkpoints::look_a_last_time(bool ended_well, const os::Deadline& patience,
                                   const std::function<bool()>& interrupted) {
  const std::string failed = "the checkpoints could not be looked at a last time";
  for (;; std::this_thread::sleep_for(Seconds{1})) {
    try {
      return watcher_.close(hosts_, ended_well).get();
    } catch (const Unreachable& error) {
      if (copier_ && !patience.passed() && !interrupted()) continue;
      return notes_.warn(failed, error);
    } catch (const Error& error) {
      return notes_.warn(failed, error);
    }
  }
}

void Checkpoints::await_copy(const os::Deadline& patience,
                             const std::function<bool()>& interrupted) const {
  const CheckpointList needed = resumable(watcher_.view().checkpoints);
  if (!copier_) return;
  constexpr int most_last_copy_failures = 2;
  int failed_before = copier_->status()->failures;
  int retried_at = -1;
  // Each copy has a limit of its own.
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds{50})) {
    const CopyStatus status = copier_->status().value;
    if (status.is_unreachable && !patience.passed()) {
      failed_before = status.failures;
    } else if (std::exchange(retried_at, status.failures) != status.failures) {
      copier_->retry_now();
    }
    const std::optional<Reclaiming> reclaiming = notices_.earliest();
    const auto is_held = [&](const Checkpoint& each) { return status.holds(each); };
    if (std::ranges::all_of(needed, is_held) || status.waiting.empty() ||
        status.failures >= failed_before + most_last_copy_failures ||
        (reclaiming && reclaiming->at_s <= os::wall_clock_s()) || interrupted()) {
      return;
    }
  }
}

void Checkpoints::account_for_empty_store(bool hurry, CheckpointOutcome& outcome) {
  if ((guard_.closing() || hurry) && !has_worked()) return;
  const std::string text =
      fmt::format("nothing is durable in {}: no checkpoint in {} is known to be finished",
                  shown_url(options_.durable), folder());
  if (hurry) return notes_.warn(text);
  outcome.failure = could_not_run(
      text, "check that the job saves there; `shakedown checkpoints " + shell_quote(folder()) +
                "` shows what is found, and --checkpoint-marker or --checkpoint-renamed says when "
                "one is finished");
}

bool Checkpoints::account_for_copies(const CheckpointList& needed, bool hurry,
                                     CheckpointOutcome& outcome) {
  const CopyStatus copies = copier_->status().value;
  std::optional<std::string> newest;
  if (copies.stored && !copies.stored->empty()) newest = copies.stored->back().checkpoint.name;
  const std::string url = shown_url(options_.durable);
  outcome.summary.durable = {url, newest, copies.copies, copies.longest_copy};
  outcome.text.items.push_back(fmt::format(
      "Newest durable copy: {}, in {}", newest.value_or(copies.stored ? "none" : "unknown"), url));
  if (needed.empty() && !newest) account_for_empty_store(hurry, outcome);
  const auto lacking = std::find_if(needed.rbegin(), needed.rend(),
                                    [&](const Checkpoint& each) { return !copies.holds(each); });
  if (lacking == needed.rend()) return true;
  const std::string kept =
      "it is still in its folder; `shakedown checkpoints FOLDER --durable URL --copy` copies it";
  outcome.failure =
      could_not_run(lacking->name + " is not durable: " +
                        (copies.failure ? copies.failure->what() : "its copy did not finish"),
                    copies.failure ? copies.failure->next_step + "; " + kept : kept);
  return false;
}

void Checkpoints::account_for_deadline(const Reclaiming& reclaiming, bool is_safe,
                                       CheckpointOutcome& outcome) {
  DeadlineSummary& summary = outcome.summary.deadline.emplace();
  summary = {reclaiming.at_s, reclaiming.what};
  if (!guard_.closing()) return;
  const std::optional<std::string>& newest = outcome.summary.newest;
  const Seconds spare{reclaiming.at_s - os::wall_clock_s()};
  const std::string when = fmt::format("{} at {}", reclaiming.what, format_utc(reclaiming.at_s));
  std::string text = "the last checkpoint was not safe before " + when;
  summary.met = is_safe && spare >= Seconds{0};
  if (*summary.met) {
    summary.spare = spare;
    text = newest ? fmt::format("{} is {} {} before {}", *newest, copier_ ? "durable" : "written",
                                format_duration(spare), when)
                  : "the job had made no step before " + when;
    notes_.tell(EventKind::deadline_met, text);
  } else {
    notes_.warn(text, EventKind::deadline_missed);
    outcome.failure = outcome.failure.value_or(
        Error(ExitCode::rejected, {},
              text + (newest ? "; the newest is " + *newest : "; none is known to be finished"),
              "check that the job heeds the request, or raise --deadline-margin"));
  }
  outcome.text.items.push_back("Deadline: " + text);
}

CheckpointOutcome Checkpoints::finish(bool hurry, const std::function<bool()>& interrupted) {
  if (preparing_.valid()) watcher_.cancel();
  const bool ended_well = !hurry && job_.failures == failures_at_start_;
  // After a failure, a host that does not answer is likely to be gone for good.
  const os::Deadline patience{ended_well ? outage_patience : Seconds{0}};
  look_a_last_time(ended_well, patience, interrupted);
  if (!hurry) await_copy(patience, interrupted);
  take_writes();
  warn_if_nothing_is_saved();
  const CheckpointList list = watcher_.view().checkpoints;
  for (const Checkpoint& each : ended_well ? cut_off_in_the_way(list) : CheckpointList{}) {
    notes_.warn("the job has ended, but " + each.name + " is not finished (" + each.evidence +
                "), so it is neither copied nor resumed from");
  }
  memory_.deadline.reset();
  if (written_ > 0 || options_.deadline.at) remember();

  CheckpointOutcome outcome{{.folder = folder(), .written = written_, .advice = report_interval()}};
  CheckpointSummary& summary = outcome.summary;
  if (const std::optional<Checkpoint> newest = newest_finished(list)) {
    summary.newest = newest->name;
    summary.newest_step = newest->step;
  }
  outcome.text.items = {
      "Newest finished checkpoint: " + summary.newest.value_or("none that is known"),
      summary.advice ? "Interval: " + describe(*summary.advice) : ""};
  const bool is_durable = !copier_ || account_for_copies(resumable(list), hurry, outcome);
  const bool holds_all_work =
      !has_worked() || asker_.last() || (last_step_ && summary.newest_step >= last_step_);
  if (const std::optional<Reclaiming>& reclaiming = guard_.reclaiming()) {
    account_for_deadline(*reclaiming, is_durable && holds_all_work, outcome);
  }
  return outcome;
}

}  // namespace shakedown::checkpoints
