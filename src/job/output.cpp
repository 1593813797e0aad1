#include "job/output.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"

namespace shakedown::job {
namespace {

// Ranks of one job are a step or two apart at most.
constexpr std::int64_t steps_to_take_the_lead = 4;
// More than hosts' clocks differ by, and less than it takes to load PyTorch.
constexpr double shortest_restart_s = 0.5;

}  // namespace

bool is_read_from_a_bar(const StepLog& log) {
  return log.framework == "huggingface" || log.framework == "lightning";
}

std::optional<StepRecord> TickReader::read(const fleet::OutputLine& line) {
  static const RE2 tick{R"((\d+) \d+ (\d+) (-?\d+) (\d+\.\d+) (ok|nan))"};
  Sender sender{line.process, 0};
  std::int64_t count = 0;
  std::int64_t before = 0;
  double at_s = 0;
  std::string health;
  is_ready_ = is_ready_ || line.text == "ready";
  if (!RE2::FullMatch(line.text, tick, &sender.second, &count, &before, &at_s, &health))
    return std::nullopt;
  is_ready_ = true;
  Series& series = series_[sender];
  const Series last = series;
  if (series.lead_count_seen != count_) series.count_beside_lead = series.count;
  series = {count, at_s, last.count == 0 ? at_s : last.first_at_s, series.count_beside_lead,
            count_};
  const std::int64_t step = (before < 0 ? steps_before_ : before) + count;
  std::int64_t advance = count - last.count;
  if (lead_ && lead_ != sender) {
    advance = count - series.count_beside_lead;
    const bool is_new = series.first_at_s > series_[*lead_].at_s + shortest_restart_s;
    // A rank that is merely behind must first catch up.
    if (advance < steps_to_take_the_lead || (!is_new && step <= last_step_)) return std::nullopt;
    if (!is_new) advance = step - last_step_;
    const bool went_back = is_new && step - advance < last_step_;
    if (went_back && !restarted_after_ && count_ >= steps_to_take_the_lead) {
      restarted_after_ = last_step_;
    }
  }
  lead_ = sender;
  if (advance <= 0) return std::nullopt;
  count_ += advance;
  last_step_ = step;
  if (last.count == 0 || count <= last.count) return std::nullopt;
  return StepRecord{
      .step = step,
      .steps = advance,
      .step_time_s = std::max(0.0, at_s - last.at_s) / static_cast<double>(count - last.count),
      .timestamp_s = at_s,
      .failed = health == "nan" ? advance : 0};
}

JobOutput::JobOutput(const std::string& source, const JobSpec& job, std::int64_t resumed_step)
    : reader_(source, job.step_pattern),
      ticks_(resumed_step),
      has_step_file_(job.step_file && std::holds_alternative<std::string>(job.work)) {}

bool JobOutput::may_hold_steps(const std::string& host, const std::string& label,
                               const std::string& text) const {
  if (has_step_file_) return label == step_file_label;
  if (!step_source_ || prints_steps(host, label)) return true;
  // The real steps may come from another rank than a bar does.
  return is_read_from_a_bar(log()) && !contains(text, "it/s") && !contains(text, "s/it");
}

StepNews JobOutput::read(const std::string& host, const std::string& label,
                         const fleet::OutputLine& line) {
  if (label == step_clock_label) return {.is_tick = true, .clocked = ticks_.read(line)};
  ++lines_;
  StepNews news;
  if (!may_hold_steps(host, label, line.text)) return news;
  try {
    reader_.read_line(line.text, lines_, line.at_s);
  } catch (const Error& error) {
    news.misread = error;
  }
  const std::vector<StepRecord>& records = log().records;
  news.takes_back = std::exchange(generation_, reader_.generation()) != reader_.generation();
  if (news.takes_back) records_ = 0;
  for (; records_ < records.size(); ++records_) news.logged.push_back(records[records_]);
  if (!news.logged.empty()) step_source_ = {host, label};
  return news;
}

}  // namespace shakedown::job
