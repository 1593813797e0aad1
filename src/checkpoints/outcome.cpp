#include "checkpoints/outcome.h"

#include <fmt/format.h>

#include "core/calendar.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

std::optional<Checkpoint> newest_without_copy(const CheckpointAccount& account) {
  std::optional<Checkpoint> found;
  for (const Checkpoint& each : account.needed) {
    if (account.copies && !account.copies->holds(each)) found = each;
  }
  return found;
}

void account_for_empty_store(const CheckpointAccount& account, const CheckpointOptions& options,
                             const std::string& url, CheckpointOutcome& outcome) {
  const std::string text = fmt::format(
      "nothing is durable in {}: no checkpoint in {} is known to "
      "be finished",
      url, options.folder);
  if ((account.closed || account.interrupted) && !account.has_worked) return;
  if (account.interrupted)
    return outcome.notes.push_back({EventKind::checkpoint_problem, text, true});
  outcome.failure = could_not_run(
      text, "check that the job saves there; `shakedown checkpoints " +
                shell_quote(options.folder) +
                "` shows what is found, and --checkpoint-marker or --checkpoint-renamed says when "
                "one is finished");
}

DurableSummary account_for_copies(const CheckpointAccount& account, const CopyStatus& copies,
                                  const CheckpointOptions& options, CheckpointOutcome& outcome) {
  std::optional<std::string> newest;
  if (copies.stored && !copies.stored->empty()) {
    newest = copies.stored->back().checkpoint.name;
  }
  const std::string url = shown_url(options.durable);
  DurableSummary summary{url, newest, copies.copies, copies.longest_copy};
  outcome.text.items.push_back(fmt::format(
      "Newest durable copy: {}, in {}", newest.value_or(copies.stored ? "none" : "unknown"), url));
  if (!account.newest && !newest) {
    account_for_empty_store(account, options, url, outcome);
    return summary;
  }
  const std::optional<Checkpoint> lacking = newest_without_copy(account);
  if (!lacking) return summary;
  const std::string kept =
      "it is still in its folder; `shakedown checkpoints FOLDER --durable URL "
      "--copy` copies it";
  outcome.failure =
      could_not_run(lacking->name + " is not durable: " +
                        (copies.failure ? copies.failure->what() : "its copy did not finish"),
                    copies.failure ? copies.failure->next_step + "; " + kept : kept);
  return summary;
}

DeadlineSummary account_for_deadline(const CheckpointAccount& account, const Reclaiming& reclaiming,
                                     CheckpointOutcome& outcome) {
  const Seconds spare{reclaiming.at_s - account.now_s};
  const bool met = !account.last_is_missing && !newest_without_copy(account) && spare >= Seconds{0};
  if (!account.closed) return {reclaiming.at_s, reclaiming.what};
  const std::string when = fmt::format("{} at {}", reclaiming.what, format_utc(reclaiming.at_s));
  std::string text = "the last checkpoint was not safe before " + when;
  if (met) {
    text = account.newest
               ? fmt::format("{} is {} {} before {}", account.newest->name,
                             account.copies ? "durable" : "written", format_duration(spare), when)
               : "the job had made no step before " + when;
  } else if (!outcome.failure) {
    outcome.failure = Error(ExitCode::rejected, {},
                            text + (account.newest ? "; the newest is " + account.newest->name
                                                   : "; none is known to be finished"),
                            "check that the job heeds the request, or raise --deadline-margin");
  }
  outcome.notes.push_back({met ? EventKind::deadline_met : EventKind::deadline_missed, text, !met});
  outcome.text.items.push_back("Deadline: " + text);
  return {reclaiming.at_s, reclaiming.what, met, met ? std::optional(spare) : std::nullopt};
}

}  // namespace

CheckpointOutcome outcome_of(const CheckpointAccount& account, const CheckpointOptions& options) {
  CheckpointOutcome outcome;
  CheckpointSummary summary{
      .folder = options.folder, .written = account.written, .advice = account.advice};
  if (account.newest) {
    summary.newest = account.newest->name;
    summary.newest_step = account.newest->step;
  }
  outcome.text.items = {
      "Newest finished checkpoint: " + summary.newest.value_or("none that is known"),
      account.advice ? "Interval: " + describe(*account.advice) : ""};
  if (account.copies)
    summary.durable = account_for_copies(account, *account.copies, options, outcome);
  if (account.reclaiming)
    summary.deadline = account_for_deadline(account, *account.reclaiming, outcome);
  outcome.summary = summary;
  return outcome;
}

}  // namespace shakedown::checkpoints
