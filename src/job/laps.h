#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "records/step_log.h"

// How a run's time is spread over its records.
namespace shakedown::job {

// A clock of whole seconds makes shorter pauses up.
constexpr double least_pause_s = 1.5;

// From the end of one record to the end of a later one.
struct Lap {
  double steps = 0;
  double time_s = 0;
};

// That of one record. By wall time it holds the pause before the record, and any unlogged steps.
Lap lap_of(const std::vector<StepRecord>& records, std::size_t index, bool by_wall_time);
Lap lap_over(const std::vector<StepRecord>& records, std::size_t begin, std::size_t end,
             bool by_wall_time);

struct Spread {
  double median = 0;
  // From the median absolute deviation, so that outliers leave it alone.
  double deviation = 0;
};

// `values` must not be empty.
Spread spread_of(std::vector<double> values);

// Time lost at one step, within it or before it: a checkpoint, an evaluation or a stall.
struct Pause {
  std::int64_t step = 0;
  double time_s = 0;
};

// The shortest first.
std::vector<Pause> pauses_in(const std::vector<StepRecord>& records, std::size_t begin,
                             std::size_t end, bool by_wall_time);

}  // namespace shakedown::job
