#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fleet/fleet.h"
#include "formats/steps/step_log_reader.h"
#include "job/step_clock/step_clock.h"

namespace shakedown::job {

// Of the process whose lines are those of the job's step file.
inline const std::string step_file_label = "step file";

// What one line has told of the job's steps.
struct StepNews {
  // The line is the step clock's, and none of the job's own.
  bool is_tick = false;
  std::optional<StepRecord> clocked;
  // The log's earlier records were of a bar that counted something else.
  bool takes_back = false;
  std::vector<StepRecord> logged;
  // It is a step line that cannot be right.
  std::optional<Error> misread;
};

// Reads the steps in all that one start of the job prints. ClockedLog and LiveSteps then choose
// between the log's steps and the clock's, the one for a measurement and the other as they come.
class JobOutput {
 public:
  // `source` names the file that keeps the lines.
  JobOutput(const std::string& source, const JobSpec& job, std::int64_t resumed_step = 0);

  StepNews read(const std::string& host, const std::string& label, const fleet::OutputLine& line);

  // Of the last line that was no tick.
  std::size_t line_number() const { return lines_; }
  bool prints_steps(const std::string& host, const std::string& label) const {
    return step_source_ && step_source_->first == host && step_source_->second == label;
  }
  // As the job's own lines have it.
  const StepLog& log() const { return reader_.log(); }
  const formats::StepLogReader& reader() const { return reader_; }
  const TickReader& ticks() const { return ticks_; }

 private:
  bool may_hold_steps(const std::string& host, const std::string& label,
                      const std::string& text) const;

  formats::StepLogReader reader_;
  TickReader ticks_;
  bool has_step_file_;
  // The host and label of the first process to print a step. Another rank's copies would look
  // like a restart.
  std::optional<std::pair<std::string, std::string>> step_source_;
  std::size_t lines_ = 0;
  std::size_t records_ = 0;
  int generation_ = 0;
};

}  // namespace shakedown::job
