#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "job/output.h"

namespace shakedown::job {

// Tells of each step of a long job once, and soon. A log knows more of a step than the clock does,
// so it leads for as long as it keeps pace.
class LiveSteps {
 public:
  explicit LiveSteps(const JobOutput& output) : output_(output) {}

  // For each line that `output` has read. Returns the steps that were not known.
  std::vector<StepRecord> after(const StepNews& news);
  // The step since which the weights have stayed NaN, if they have.
  std::optional<std::int64_t> lasting_nan_since() const;

 private:
  std::vector<StepRecord> after_tick(StepRecord record);
  std::vector<StepRecord> after_log_records(std::vector<StepRecord> records);
  void follow_logged_numbers(std::int64_t logged);
  std::vector<StepRecord> tell(std::vector<StepRecord> records);

  const JobOutput& output_;
  bool clock_leads_ = false;
  // The clock's steps that the log has yet to tell of, while the log leads.
  std::vector<StepRecord> held_;
  std::int64_t steps_told_ = 0;
  std::optional<std::int64_t> last_step_;
  StepRecord last_logged_;
  int logged_since_tick_ = 0;
  std::optional<std::int64_t> first_nan_step_;
  std::int64_t nan_steps_ = 0;
  // From the clock's numbers to the log's.
  std::int64_t shift_ = 0;
  std::optional<std::int64_t> last_difference_;
};

}  // namespace shakedown::job
