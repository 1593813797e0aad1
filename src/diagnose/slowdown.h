#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "records/step_log.h"

namespace shakedown::diagnose {

// A stretch of steps that took at least 5% longer than the run had shown it can take.
struct Slowdown {
  // The first slow step, and the last if it has passed.
  std::int64_t from_step = 0;
  std::optional<std::int64_t> until_step;
  // For the same work.
  double ratio = 1;
  // Medians.
  Seconds step_before{0};
  Seconds step_after{0};
  // The sum of its steps' times.
  Seconds lasted{0};
};
SHAKEDOWN_FIELDS(Slowdown, from_step, until_step, ratio, step_before, step_after, lasted)

// "steps have taken 7% longer since step 120 (2.14 s against 2 s)".
std::string describe(const Slowdown& slowdown);

// Compares the latest steps with an earlier stretch by their ranks, so that a save, an evaluation
// or a noisy step moves nothing. The earlier stretch gives way only to a faster one, so a slow
// drift shows too.
class SlowdownFinder {
 public:
  struct Timed {
    std::size_t number = 0;
    StepRecord record;
    // The time for a unit of work, since a batch may grow.
    double cost = 0;
  };
  using Stretch = std::vector<Timed>;

  void add(const StepRecord& record);

  std::optional<Slowdown> current() const;
  // With the current one last.
  std::vector<Slowdown> all() const;

 private:
  Stretch latest(std::size_t count) const;
  void look_for_shift(std::size_t window);
  void follow_slowdown();

  std::deque<Timed> recent_;
  Stretch usual_;
  std::size_t count_ = 0;
  std::optional<Slowdown> current_;
  // Of the current one: its first record, and the window that showed it.
  std::size_t onset_ = 0;
  std::size_t window_ = 0;
  // No window reaches back before this record.
  std::size_t fence_ = 0;
  std::vector<Slowdown> past_;
};

std::vector<Slowdown> slowdowns_in(const std::vector<StepRecord>& records);

}  // namespace shakedown::diagnose
