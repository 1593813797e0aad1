#include "job/last_words.h"

#include "core/text.h"
#include "formats/log_line.h"
#include "text/regex.h"

namespace shakedown::job {
namespace {

using formats::Sign;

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
constexpr double longest_last_save_s = 600;

bool is_launchers_frame(const std::string& line) {
  static const Regex frame(
      R"(ChildFailedError|SignalException|CalledProcessError|Rendezvous\w*Error|failed \(exitcode)"
      R"(|srun: error|exits with return code|ProcessExitedException)");
  return frame.is_in(line);
}

std::optional<int> rank_exit_code_in(const std::string& line) {
  static const Regex told(R"((?:failed \(exitcode:|with exit code|return code =) (\d{1,9}))");
  const Groups found = told.search(line);
  return found ? std::optional(static_cast<int>(found.integer(1))) : std::nullopt;
}

// A line that a rank prints because another has gone.
bool complains_of_peer(const std::string& line) {
  static const Regex complaint(
      R"((?i)connection (?:was )?(?:reset|closed|refused|aborted|lost)|broken ?pipe)"
      R"(|\bpeer\b.*\b(?:gone|lost|died|dead|closed)|\blost (?:contact|connection|peer|rank))"
      R"(|ncclRemoteError|remote process exited|collective operation timeout|Timed out waiting)"
      R"(|DistNetworkError|Got completion from peer|communicator was aborted)");
  return complaint.is_in(line);
}

}  // namespace

const std::vector<std::string>& names_of(Trouble /*trouble*/) {
  static const std::vector<std::string> names = {"",        "outage", "damage",
                                                 "evicted", "rerun",  "invalid-result"};
  return names;
}

Trouble trouble_in(const std::string& words) {
  static const Regex outage(
      R"((?i)transport endpoint|stale (?:NFS )?file handle|input/output error|remote I/O error)"
      R"(|host is down|failure in name resolution|EndpointConnectionError|ServiceUnavailable)"
      R"(|service (?:is |temporarily )?unavailable|\bSlowDown\b|Max retries exceeded with url)");
  static const Regex damage(
      R"((?i)PytorchStreamReader|UnpicklingError|Ran out of input|BadZipFile|SafetensorError)"
      R"(|invalid (?:load key|magic number)|unexpected EOF|\b(?:corrupt|damaged|truncated))"
      R"(|checksum (?:mismatch|error|fail))"
      R"(|(?:cannot|could not|failed to|unable to) (?:load|restore) (?:the )?(?:checkpoint|step))");
  if (outage.is_in(words)) return Trouble::outage;
  // PyTorch says so of any read that fails, whether the file or its storage is at fault.
  if (contains(words, "file read failed")) return Trouble::none;
  return damage.is_in(words) ? Trouble::damage : Trouble::none;
}

Sign LastWords::hear(const fleet::OutputLine& line, double now_s, Stage stage) {
  std::string_view text = trim(formats::without_colour(line.text, uncoloured_));
  // What a progress bar has drawn over is gone.
  text.remove_prefix(text.rfind('\r') + 1);
  if (text.empty() || contains(text, " NCCL INFO ")) return Sign::none;
  Words& words = words_[line.process];
  // Python says so before a traceback that ends nothing.
  const bool follows_excuse = contains(words.last, "Exception ignored ");
  words.last = text;
  const bool is_complaint = complains_of_peer(words.last);
  if (words.since_complaint) ++*words.since_complaint;
  if (is_complaint) words.since_complaint = 0;

  const Sign sign = formats::sign_in(text);
  const bool is_exception = formats::names_exception(text);
  const auto heard = [&] {
    return Heard{{line.process, line.at_s, line.on_stderr, words.last}, now_s};
  };
  if (sign == Sign::traceback) words.is_in_ignored_traceback = follows_excuse;
  if (words.is_in_ignored_traceback && (sign == Sign::traceback || is_exception)) {
    words.is_in_ignored_traceback = !is_exception;
    return sign;
  }
  // A script may end its helpers when the work is done.
  const bool is_failure = sign == Sign::collective_error || sign == Sign::nan_loss ||
                          sign == Sign::crash || sign == Sign::traceback ||
                          (sign == Sign::trouble && stage != Stage::done && !is_closed_);
  if (sign == Sign::signal || sign == Sign::cancellation) {
    eviction_ = heard();
  } else if (sign == Sign::closing) {
    is_closed_ = true;
    words = {.last = words.last};
  } else if (is_failure) {
    words.failure = heard();
    if (!words.exit_code) words.exit_code = rank_exit_code_in(words.last);
  } else if (stage == Stage::without_steps && !is_exception) {
    outlive(words, line, now_s);
  }
  // Under torchrun the victims' exceptions follow the culprit's in one stream.
  const bool is_reason = is_exception ? !words.reason || !is_complaint
                                      : is_failure && sign != Sign::traceback && !words.reason;
  if (is_reason && !is_launchers_frame(words.last)) words.reason = heard();
  return sign;
}

void LastWords::outlive(Words& words, const fleet::OutputLine& line, double now_s) {
  const std::optional<Heard>& sign = words.failure ? words.failure : words.reason;
  if (sign && line.at_s - sign->line.at_s > dying_s && !words.last.starts_with("wandb")) {
    words = {.last = words.last};
  }
  if (eviction_ && now_s - eviction_->heard_s > longest_last_save_s) eviction_.reset();
}

void LastWords::hear_step(const fleet::OutputLine& line, double now_s) {
  is_closed_ = false;
  for (auto& [process, words] : words_) {
    const bool is_own = process == line.process;
    const auto is_over = [&](const std::optional<Heard>& sign) {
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

void LastWords::add_to(fleet::ProcessId process, Casualty& casualty) const {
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

bool LastWords::tells_of_crash(fleet::ProcessId process) const {
  return words_.contains(process) && words_.at(process).failure;
}

std::optional<std::string> LastWords::eviction() const {
  return eviction_ ? std::optional(std::string(trim(eviction_->line.text))) : std::nullopt;
}

}  // namespace shakedown::job
