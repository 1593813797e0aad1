#include "supervise/last_words.h"

#include <re2/re2.h>

#include "core/text.h"
#include "readers/steps/failure_lines.h"

namespace shakedown::supervise {
namespace {

// A traceback and a launcher's summary may follow a complaint.
constexpr int lines_that_a_complaint_outlasts = 100;
// A step from another process may have been on its way for this long.
constexpr double step_in_transit_s = 1;
// The two streams of one process are not read in the order in which they were written.
constexpr double streams_apart_s = 0.05;
// A process that crashed has said all by then.
constexpr double dying_s = 5;
// A trainer may go on to a good place to save.
constexpr double steps_after_signal_s = 60;

bool is_exception_line(const std::string& line) {
  static const RE2 exception(R"(^\s*(?:\S+: *)?[\w.]*(?:Error|Exception)(?:: |$))", RE2::Latin1);
  return RE2::PartialMatch(line, exception);
}

bool is_signal_line(const std::string& line) { return contains(line, "SIGTERM"); }

bool is_launchers_frame(const std::string& line) {
  static const RE2 frame(
      R"(ChildFailedError|SignalException|CalledProcessError|Rendezvous\w*Error|failed \(exitcode)"
      R"(|srun: error|exits with return code|Traceback \(most recent)",
      RE2::Latin1);
  return RE2::PartialMatch(line, frame);
}

std::optional<int> rank_exit_code_in(const std::string& line) {
  static const RE2 told(R"((?:failed \(exitcode:|with exit code|return code =) (\d+))",
                        RE2::Latin1);
  int code = 0;
  return RE2::PartialMatch(line, told, &code) ? std::optional(code) : std::nullopt;
}

}  // namespace

void LastWords::hear(const launch::OutputLine& line, double now_s, bool has_steps) {
  const std::string& text = line.text;
  if (trim(text).empty() || contains(text, " NCCL INFO ")) return;
  Words& words = words_[line.process];
  const bool is_complaint = complains_of_peer(text);
  words.last = text;
  if (words.since_complaint) ++*words.since_complaint;
  if (is_complaint) words.since_complaint = 0;
  const bool is_exception = is_exception_line(text);
  const bool is_failure = readers::failure_in({.text = text}).has_value();
  if (is_signal_line(text)) {
    eviction_ = Sign{line, now_s};
  } else if (is_failure) {
    words.failure = Sign{line, now_s};
    if (!words.exit_code) words.exit_code = rank_exit_code_in(text);
  } else if (!has_steps && !is_exception) {
    const std::optional<Sign>& sign = words.failure ? words.failure : words.reason;
    if (sign && line.at_s - sign->line.at_s > dying_s && !text.starts_with("wandb")) {
      words = {.last = text};
    }
    if (eviction_ && now_s - eviction_->heard_s > 10 * steps_after_signal_s) eviction_.reset();
  }
  // Under torchrun the victims' exceptions follow the culprit's in one stream.
  const bool is_better = !words.reason || (is_exception && !is_complaint);
  if ((is_exception || is_failure) && is_better && !is_launchers_frame(text)) {
    words.reason = Sign{line, now_s};
  }
}

void LastWords::hear_step(const launch::OutputLine& line, double now_s) {
  for (auto& [process, words] : words_) {
    const bool is_own = process == line.process;
    const auto is_over = [&](const std::optional<Sign>& sign) {
      if (!sign) return true;
      if (!is_own) return now_s - sign->heard_s > step_in_transit_s;
      return sign->line.on_stderr == line.on_stderr ||
             line.at_s - sign->line.at_s > streams_apart_s;
    };
    if (!is_over(words.failure) || !is_over(words.reason)) continue;
    if (is_own) words = {};
    words.failure = words.reason = std::nullopt;
    words.exit_code.reset();
  }
  if (eviction_ && now_s - eviction_->heard_s > steps_after_signal_s) eviction_.reset();
}

void LastWords::add_to(launch::ProcessId process, Casualty& casualty) const {
  const auto found = words_.find(process);
  if (found == words_.end()) return;
  const Words& words = found->second;
  casualty.last_words = trim(words.reason ? words.reason->line.text : words.last);
  casualty.is_explained = words.reason.has_value();
  const std::optional<int> since = words.since_complaint;
  casualty.complained = since && *since < lines_that_a_complaint_outlasts;
  casualty.rank_exit_code = words.exit_code;
  casualty.trouble = trouble_in(casualty.last_words + "\n" + words.last);
}

bool LastWords::tells_of_crash(launch::ProcessId process) const {
  return words_.contains(process) && words_.at(process).failure;
}

std::optional<std::string> LastWords::eviction() const {
  return eviction_ ? std::optional(std::string(trim(eviction_->line.text))) : std::nullopt;
}

}  // namespace shakedown::supervise
