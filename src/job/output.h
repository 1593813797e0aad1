#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fleet/fleet.h"
#include "formats/steps/step_log_reader.h"
#include "job/run.h"

namespace shakedown::job {

// The step clock takes a PyTorch job's optimizer steps from inside its processes.
// Of the helper on each host whose lines are the clock's ticks.
inline const std::string step_clock_label = "step clock";
// Of the process whose lines are those of the job's step file.
inline const std::string step_file_label = "step file";

// Its records come from a progress bar, which may count anything: files, samples or batches.
bool is_read_from_a_bar(const StepLog& log);

// Turns the ticks of every rank into one series of steps. It follows one process for as long as
// that keeps stepping.
class TickReader {
 public:
  // `steps_before` numbers the steps of an optimizer that does not count them itself.
  explicit TickReader(std::int64_t steps_before = 0) : steps_before_(steps_before) {}

  // The step that the line ends. A process's first step has no known start, and so no record.
  // A step has failed if it left the weights NaN.
  std::optional<StepRecord> read(const fleet::OutputLine& line);

  // A process of the job has loaded PyTorch, and will report its steps.
  bool is_ready() const { return is_ready_; }
  // Steps so far, with those that have no record.
  std::int64_t count() const { return count_; }
  // The number of the last step before the job first began again in a new process.
  std::optional<std::int64_t> restarted_after() const { return restarted_after_; }

 private:
  // A host's helper, and a process there.
  using Sender = std::pair<fleet::ProcessId, std::int64_t>;
  struct Series {
    std::int64_t count = 0;
    double at_s = 0;
    double first_at_s = 0;
    // Its count when the followed process last stepped.
    std::int64_t count_beside_lead = 0;
    std::int64_t lead_count_seen = -1;
  };

  std::int64_t steps_before_;
  std::map<Sender, Series> series_;
  std::optional<Sender> lead_;
  bool is_ready_ = false;
  std::int64_t count_ = 0;
  std::int64_t last_step_ = 0;
  std::optional<std::int64_t> restarted_after_;
};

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
