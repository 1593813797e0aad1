#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "job/step_clock/step_clock.h"

namespace shakedown::job {

// Tells of each step of a long job once, and soon. A log knows more of a step than the clock does,
// so it leads for as long as it keeps pace.
class LiveSteps {
 public:
  explicit LiveSteps(std::int64_t resumed_step) : ticks_(resumed_step) {}

  // Each returns the steps that are news.
  std::vector<StepRecord> after_tick(const fleet::OutputLine& line);
  std::vector<StepRecord> after_log_records(std::vector<StepRecord> records);
  // The job will tell of its steps itself, so a progress bar need not be trusted.
  bool expects_ticks() const { return ticks_.is_ready(); }
  // The step since which the weights have stayed NaN, if they have.
  std::optional<std::int64_t> lasting_nan_since() const;
  // Those so far were no steps.
  void forget_log_records() {
    if (clock_leads_) return;
    steps_told_ = 0;
    last_step_.reset();
  }

 private:
  void follow_logged_numbers(std::int64_t logged);
  std::vector<StepRecord> tell(std::vector<StepRecord> records);

  TickReader ticks_;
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
