#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/run.h"

namespace shakedown::job {

// "3 steps", "10 min".
std::string describe(const Window& window);

// Follows a run through its warm-up and its measured window. Both are timed from the records'
// arrival, so that a slow start-up shortens neither.
class JobWindow {
 public:
  JobWindow(const Window& warmup, const Window& measure);

  // A record that covers `steps` steps came at `now`, on any steady clock.
  void add_record(std::int64_t steps, Seconds now);

  // A step that has no record is part of the warm-up.
  void add_untimed_step() { ++warm_.steps; }

  // Once the window is over, keeps it open until a p95 is left after the warm-up that `records`
  // show. They begin with the window's own.
  void make_up_for_warmup(const std::vector<StepRecord>& records);

  std::size_t records() const { return records_; }
  std::size_t warmup_records() const { return warmup_records_; }
  bool is_warm() const { return share_of(warmup_, warm_) >= 1; }
  bool is_over() const {
    return records_ > warmup_records_ && records_ >= least_records_ && share_measured() >= 1;
  }
  double share_measured() const { return share_of(measure_, measured_); }

  // How many records the whole window will hold at the pace so far, once there is a pace.
  std::optional<double> expected_records() const;
  // A wait for the next record that is longer than this is a hang.
  Seconds stall_limit() const;

 private:
  struct Span {
    std::int64_t steps = 0;
    Seconds time{0};
  };
  static double share_of(const Window& window, const Span& span);

  Window warmup_;
  Window measure_;
  Span warm_;
  Span measured_;
  std::size_t records_ = 0;
  std::size_t warmup_records_ = 0;
  std::size_t least_records_ = 0;
  Seconds last_at_{0};
  Seconds longest_gap_{0};
};

}  // namespace shakedown::job
