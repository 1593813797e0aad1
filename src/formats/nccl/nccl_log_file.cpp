#include <algorithm>

#include "core/text.h"
#include "formats/hosts/libfabric.h"
#include "formats/log_line.h"
#include "formats/nccl/nccl_line.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/steps/step_log_reader.h"

namespace shakedown::formats {
namespace {

// Looking for steps is slow, so it ends after this many lines that are neither NCCL's nor steps.
constexpr std::size_t most_lines_before_a_step = 50'000;

NcclLog require_nccl_lines(NcclLog log) {
  if (!log.processes.empty() || log.warn_lines > 0) return log;
  throw bad_input({log.source}, "no line was written by NCCL",
                  "run the job with NCCL_DEBUG=INFO, and give the files that NCCL_DEBUG_FILE "
                  "names if it is set");
}

}  // namespace

bool claims_nccl_log(std::string_view head) {
  // The plugin's libfabric can fill the whole head before NCCL says a word.
  const bool has_plugin_lines = is_libfabric_debug_line(head) && !claims_libfabric(head);
  if (!has_plugin_lines && !contains(head, "NCCL INFO") && !contains(head, "NCCL WARN"))
    return false;
  StepLogReader steps("", std::nullopt);
  std::string uncoloured;
  bool has_nccl_line = has_plugin_lines;
  try {
    for (const std::string_view line : split(head, '\n')) {
      const std::optional<NcclLine> message = find_nccl_line(without_colour(line, uncoloured));
      if (message && !message->process.empty()) has_nccl_line = true;
      if (!message) steps.read_line(line, 0);
    }
  } catch (const Error&) {
    // A broken step line is the step reader's to report.
    return false;
  }
  return has_nccl_line && steps.finish().records.empty();
}

NcclLog read_nccl_log(TextSource& text) {
  NcclLogReader reader(text.where().file);
  reader.feed(text);
  return require_nccl_lines(reader.log());
}

std::variant<NcclLog, StepLog> read_nccl_or_step_log(TextSource& text) {
  NcclLogReader nccl(text.where().file);
  StepLogReader steps(text.where().file, std::nullopt);
  std::size_t other_lines = 0;
  while (const auto line = text.next_line()) {
    if (nccl.feed(*line) || line->empty() || is_libfabric_debug_line(*line)) continue;
    if (++other_lines > most_lines_before_a_step && steps.log().records.empty()) continue;
    if (text.line_was_unfinished()) {
      steps.read_unfinished_line(*line, text.line_number());
    } else {
      steps.read_line(*line, text.line_number());
    }
  }
  const auto is_timed = [](const StepRecord& record) { return record.step_time_s > 0; };
  if (StepLog log = steps.finish(); std::ranges::any_of(log.records, is_timed)) return log;
  nccl.note_end_of(text);
  return require_nccl_lines(nccl.log());
}

}  // namespace shakedown::formats
