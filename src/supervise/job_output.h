#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fleet/fleet.h"
#include "formats/steps/step_log_reader.h"
#include "job/step_clock/live_steps.h"
#include "supervise/saved_output.h"
#include "supervise/spool.h"

namespace shakedown::supervise {

// Keeps what one start of the job prints, and reads its steps.
class JobOutput {
 public:
  JobOutput(const os::Path& file, const std::optional<std::string>& step_pattern,
            std::int64_t resumed_step = 0);

  // Otherwise they come from the first process that prints one.
  void read_steps_from(fleet::ProcessId process) {
    step_source_ = process;
    has_follower_ = true;
  }
  bool prints_steps(fleet::ProcessId process) const { return step_source_ == process; }

  // Returns the steps that the line tells of. They are the log's while it keeps pace with the
  // step clock, and otherwise the clock's.
  std::vector<StepRecord> read(const std::string& host, const std::string& label,
                               const fleet::OutputLine& line);
  // As the job's own lines have it.
  const StepLog& log() const { return reader_.log(); }
  std::optional<std::int64_t> nan_weights_since() const { return steps_.lasting_nan_since(); }
  RunEnd end() const { return reader_.finish().end; }
  // True once: the last line showed that the earlier records were of a bar that prepared data.
  bool has_taken_steps_back() { return std::exchange(has_taken_steps_back_, false); }
  std::string why_no_steps() const;
  // For a start that is adopted: learns from its saved lines how to read the later ones. Only lines
  // with `step_label`, if that is given, hold steps. Returns the last step. `hear` gets each line,
  // and whether it told of a step.
  std::optional<std::int64_t> recall(
      const SavedOutput& saved, const std::optional<std::string>& step_label,
      const std::function<void(const SavedOutput::Line&, bool)>& hear);

  // Writes the file, and says what went wrong since the last call. With `at_end`, or once there
  // is too much of it, what the file does not take goes to standard error.
  std::vector<std::string> save(bool at_end = false);

 private:
  Spool file_;
  job::LiveSteps steps_;
  formats::StepLogReader reader_;
  std::size_t lines_ = 0;
  std::size_t records_ = 0;
  std::optional<fleet::ProcessId> step_source_;
  // The label and host of the step source, until that is heard from again.
  std::optional<std::pair<std::string, std::string>> recalled_source_;
  bool has_follower_ = false;
  std::string framework_;
  bool has_taken_steps_back_ = false;
  bool has_misread_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace shakedown::supervise
