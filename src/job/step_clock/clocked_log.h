#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/output.h"

namespace shakedown::job {

// One run's steps, from its log and its step clock. The clock gives their times, unless it falls
// silent or the log means something else by a step. The log gives all the rest.
class ClockedLog {
 public:
  explicit ClockedLog(const JobOutput& output) : output_(output) {}

  // For each line that `output` has read. `at_s` is the line's.
  void add(const StepNews& news, double at_s);

  bool uses_clock() const;
  // A bar before a PyTorch job's first optimizer step may be preparing its data, so its records
  // wait until the job has ended without one.
  bool holds_bar_back() const;
  void stop_waiting_for_clock();
  // Goes up whenever the records start afresh.
  int generation() const { return generation_; }
  const std::vector<StepRecord>& records() const;
  // When each of them came, by its host's clock.
  const std::vector<double>& arrivals_s() const;

  // Why these records cannot support a verdict.
  std::optional<std::string> shortcoming() const;
  bool has_reached_total() const;
  // Its failures are the certain ones: a traceback may yet be outlived.
  StepLog finish() const;

 private:
  const StepLog& log() const { return output_.log(); }
  std::int64_t tick_count() const { return output_.ticks().count(); }
  void note_log_record(const StepRecord& record, double at_s);
  void note_source();
  bool log_counts_more() const;

  const JobOutput& output_;
  std::vector<double> log_arrivals_s_;
  std::int64_t ticks_seen_ = 0;
  std::vector<StepRecord> clocked_;
  std::vector<double> clock_arrivals_s_;

  int generation_ = 0;
  const std::vector<StepRecord>* source_ = nullptr;
  bool waits_for_clock_ = true;
  std::int64_t logged_steps_ = 0;
  std::int64_t logged_since_tick_ = 0;
  std::int64_t most_logged_between_ticks_ = 0;
  std::int64_t ticks_at_last_record_ = 0;
  // Log records in a row that each took several optimizer steps for one of their own.
  int sparse_records_ = 0;
  // A logged number less the clock's at that moment.
  std::vector<std::int64_t> shifts_;
};

}  // namespace shakedown::job
