#pragma once

#include <deque>
#include <optional>
#include <string>

#include "records/step_log.h"
#include "supervise/options.h"
#include "supervise/state.h"

namespace shakedown::supervise {

struct Hang {
  // Follows "the job".
  std::string what;
  Seconds limit{0};
};

// Learns one start's rhythm, and so when it hangs and when it has slowed. Times are the journal's.
class Pace {
 public:
  // `state` ends with this start, and has the lessons of the earlier ones.
  Pace(const Options& options, const State& state);

  void add_step(const StepRecord& step, double at_s);
  // For a job that prints no steps, checkpoints stand in for them.
  void add_checkpoint(double at_s);
  // Output, a file that grows, or ranks at work.
  void add_life(double at_s);
  // A processor is in use, which a rank that waits in NCCL does too.
  void add_busy(double at_s) { last_busy_s_ = at_s; }
  // No step is due now.
  void excuse(double at_s) { due_since_s_ = last_life_s_ = at_s; }
  // For a start that is adopted: the time before is not known to be its start-up.
  void begin_anew(double at_s) { excuse(started_s_ = at_s); }
  // The last step is done, or whatever prints the steps has ended well.
  // A progress bar may have counted something else, with training to follow that cannot be read.
  void expect_no_more_steps(bool by_a_bar = false);
  // They were no training steps.
  void forget_steps();

  bool has_ever_stepped() const { return steps_ > 0 || stepped_before_; }
  // The longest silence allowed.
  Seconds hang_limit() const;
  std::optional<Hang> hang_at(double now_s) const;
  // The longest that a process may stay stopped while no step comes.
  Seconds stopped_limit() const;
  // How many times slower than at its best the job has lastingly become.
  std::optional<double> slowdown() const;

  // The last step, or the last moment at which none was due.
  double due_since_s() const { return due_since_s_; }
  std::optional<double> last_step_s() const { return last_step_s_; }
  std::optional<double> step_time_s() const { return step_time_s_; }
  // Without a sign of life, and without a step.
  double longest_gap_s() const { return longest_gap_s_; }
  double longest_pause_s() const { return longest_pause_s_; }

 private:
  bool has_a_rhythm() const;
  std::optional<Seconds> users_limit() const;
  void close_pause(double at_s);

  const Options& options_;
  double started_s_;
  double due_since_s_;
  double last_life_s_;
  double last_busy_s_;
  double longest_gap_s_ = 0;
  double longest_pause_s_ = 0;
  double longest_start_s_ = 0;
  // Doubles after each hang that no host explains: the job may only have been busy.
  double patience_ = 1;
  bool stepped_before_ = false;
  bool is_winding_up_ = false;
  bool has_filled_a_bar_ = false;
  std::size_t steps_ = 0;
  std::size_t checkpoints_ = 0;
  std::optional<double> last_step_s_;

  // Of the latest records: their times, and their times for a unit of work.
  std::deque<double> record_times_s_;
  std::deque<double> costs_;
  double record_time_s_ = 0;
  std::optional<double> step_time_s_;
  std::optional<double> best_cost_;
  double ratio_ = 1;
  std::optional<double> slow_since_s_;
};

}  // namespace shakedown::supervise
