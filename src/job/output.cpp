#include "job/output.h"

#include "core/text.h"

namespace shakedown::job {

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
