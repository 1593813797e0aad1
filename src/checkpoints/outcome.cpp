#include "checkpoints/outcome.h"

#include <fmt/format.h>

#include "core/calendar.h"
#include "core/json.h"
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
  if (account.interrupted) return outcome.notes.push_back({"checkpoint-problem", text, true});
  outcome.failure = could_not_run(
      text, "check that the job saves there; `shakedown checkpoints " +
                shell_quote(options.folder) +
                "` shows what is found, and --checkpoint-marker or --checkpoint-renamed says when "
                "one is finished");
}

void account_for_copies(const CheckpointAccount& account, const CopyStatus& copies,
                        const CheckpointOptions& options, CheckpointOutcome& outcome) {
  std::optional<std::string> newest;
  if (copies.stored && !copies.stored->empty()) {
    newest = copies.stored->back().checkpoint.name;
  }
  const std::string url = shown_url(options.durable.value_or(DurableOptions{}));
  outcome.json["durable"] = {{"url", url},
                             {"newest", newest},
                             {"copies", copies.copies},
                             {"longest_copy_s", copies.longest_copy_s}};
  outcome.text += fmt::format("Newest durable copy: {}, in {}\n",
                              newest.value_or(copies.stored ? "none" : "unknown"), url);
  if (!account.newest && !newest) return account_for_empty_store(account, options, url, outcome);
  const std::optional<Checkpoint> lacking = newest_without_copy(account);
  if (!lacking) return;
  const std::string kept =
      "it is still in its folder; `shakedown checkpoints FOLDER --durable URL "
      "--copy` copies it";
  outcome.failure =
      could_not_run(lacking->name + " is not durable: " +
                        (copies.failure ? copies.failure->what() : "its copy did not finish"),
                    copies.failure ? copies.failure->next_step + "; " + kept : kept);
}

void account_for_deadline(const CheckpointAccount& account, const Reclaiming& reclaiming,
                          CheckpointOutcome& outcome) {
  const Seconds spare{reclaiming.at_s - account.now_s};
  const bool met = !account.last_is_missing && !newest_without_copy(account) && spare >= Seconds{0};
  outcome.json["deadline"] = {{"at_s", reclaiming.at_s},
                              {"what", reclaiming.what},
                              {"met", account.closed ? Json(met) : Json()},
                              {"spare_s", account.closed && met ? Json(spare.count()) : Json()}};
  if (!account.closed) return;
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
  outcome.notes.push_back({met ? "deadline-met" : "deadline-missed", text, !met});
  outcome.text += "Deadline: " + text + "\n";
}

}  // namespace

CheckpointOutcome outcome_of(const CheckpointAccount& account, const CheckpointOptions& options) {
  CheckpointOutcome outcome;
  outcome.json = {{"folder", options.folder},
                  {"newest", account.newest ? Json(account.newest->name) : Json()},
                  {"newest_step", account.newest ? Json(account.newest->step) : Json()},
                  {"written", account.written},
                  {"advice", account.advice},
                  {"durable", nullptr},
                  {"deadline", nullptr}};
  outcome.text = "Newest finished checkpoint: " +
                 (account.newest ? account.newest->name : "none that is known") + "\n";
  if (account.advice) outcome.text += "Interval: " + describe(*account.advice) + "\n";
  if (account.copies) account_for_copies(account, *account.copies, options, outcome);
  if (account.reclaiming) account_for_deadline(account, *account.reclaiming, outcome);
  return outcome;
}

}  // namespace shakedown::checkpoints
