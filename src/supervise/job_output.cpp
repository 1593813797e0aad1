#include "supervise/job_output.h"

#include <fmt/format.h>

#include "core/text.h"
#include "job/step_clock/step_clock.h"
#include "os/progress.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t most_unsaved_output_bytes = std::size_t{64} << 20;
constexpr std::uintmax_t output_part_bytes = std::uintmax_t{256} << 20;

}  // namespace

JobOutput::JobOutput(const os::Path& file, const std::optional<std::string>& step_pattern,
                     std::int64_t resumed_step)
    : file_(file, output_part_bytes), steps_(resumed_step), reader_(file.string(), step_pattern) {}

std::vector<StepRecord> JobOutput::read(const std::string& host, const std::string& label,
                                        const fleet::OutputLine& line) {
  if (label == job::step_clock_label) return steps_.after_tick(line);
  file_.add(fmt::format("{:.6f} [{} on {}] {}\n", line.at_s, label, host, line.text));
  ++lines_;
  try {
    if (recalled_source_ && recalled_source_ == std::pair(label, host)) {
      recalled_source_.reset();
      step_source_ = line.process;
    }
    // The real steps may come from another rank than a bar does.
    const bool may_be_better = job::is_read_from_a_bar(log()) && !has_follower_ &&
                               !contains(line.text, "it/s") && !contains(line.text, "s/it");
    if (!recalled_source_ &&
        (step_source_.value_or(line.process) == line.process || may_be_better)) {
      reader_.read_line(line.text, lines_, line.at_s);
    }
  } catch (const Error& error) {
    if (!std::exchange(has_misread_, true)) {
      warnings_.push_back(
          fmt::format("{}: a step cannot be read: {}", to_string(error.where), error.what()));
    }
  }
  const std::vector<StepRecord>& records = reader_.log().records;
  if (records_ > 0 && (records.size() < records_ || framework_ != log().framework)) {
    has_taken_steps_back_ = !steps_.expects_ticks();
    records_ = 0;
    steps_.forget_log_records();
  }
  framework_ = log().framework;
  std::vector<StepRecord> fresh;
  for (; records_ < records.size(); ++records_) fresh.push_back(records[records_]);
  if (!fresh.empty()) step_source_ = line.process;
  if (steps_.expects_ticks() && job::is_read_from_a_bar(log())) return {};
  return steps_.after_log_records(std::move(fresh));
}

std::optional<std::int64_t> JobOutput::recall(
    const SavedOutput& saved, const std::optional<std::string>& step_label,
    const std::function<void(const SavedOutput::Line&, bool)>& hear) {
  for (const SavedOutput::Line& line : saved.lines) {
    const std::pair speaker{line.label, line.host};
    if (step_label.value_or(line.label) != line.label ||
        recalled_source_.value_or(speaker) != speaker) {
      hear(line, false);
      continue;
    }
    const std::size_t records_before = log().records.size();
    try {
      reader_.read_line(line.text, ++lines_, line.at_s);
    } catch (const Error&) {
      continue;  // The earlier supervisor has warned of it.
    }
    if (!reader_.log().records.empty()) recalled_source_ = speaker;
    hear(line, log().records.size() > records_before);
  }
  const std::vector<StepRecord>& records = reader_.log().records;
  records_ = records.size();
  framework_ = log().framework;
  steps_.after_log_records(records);
  return records.empty() ? std::nullopt : std::optional(records.back().step);
}

std::string JobOutput::why_no_steps() const { return reader_.shortcoming().value_or(""); }

std::vector<std::string> JobOutput::save(bool at_end) {
  if (const std::optional<Error> error = file_.flush()) {
    warnings_.push_back(fmt::format(
        "{}; {}. The job goes on, and what the file does not take is shown on standard error",
        error->what(), error->next_step));
    if (at_end || file_.waiting_bytes() > most_unsaved_output_bytes) {
      os::progress::note(trim(file_.take_waiting()));
    }
  }
  return std::exchange(warnings_, {});
}

}  // namespace shakedown::supervise
