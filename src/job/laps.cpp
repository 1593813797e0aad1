#include "job/laps.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shakedown::job {

Lap lap_of(const std::vector<StepRecord>& records, std::size_t index, bool by_wall_time) {
  const StepRecord& record = records[index];
  const auto steps = static_cast<double>(std::max<std::int64_t>(record.steps, 1));
  const Lap own{steps, steps * record.step_time_s};
  if (!by_wall_time || index == 0) return own;
  const StepRecord& before = records[index - 1];
  if (!before.timestamp_s || !record.timestamp_s || *record.timestamp_s < *before.timestamp_s) {
    return own;
  }
  return {std::max(steps, static_cast<double>(record.step) - static_cast<double>(before.step)),
          *record.timestamp_s - *before.timestamp_s};
}

Lap lap_over(const std::vector<StepRecord>& records, std::size_t begin, std::size_t end,
             bool by_wall_time) {
  Lap total;
  for (std::size_t index = begin; index < end; ++index) {
    const Lap lap = lap_of(records, index, by_wall_time);
    total.steps += lap.steps;
    total.time_s += lap.time_s;
  }
  return total;
}

Spread spread_of(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  const double median = *middle;
  for (double& value : values) value = std::abs(value - median);
  std::ranges::nth_element(values, middle);
  return {median, 1.4826 * *middle};
}

std::vector<Pause> pauses_in(const std::vector<StepRecord>& records, std::size_t begin,
                             std::size_t end, bool by_wall_time) {
  if (begin == end) return {};
  std::vector<double> steps_s;
  double window_s = 0;
  std::size_t whole_seconds = 0;
  for (std::size_t index = begin; index < end; ++index) {
    const Lap lap = lap_of(records, index, by_wall_time);
    steps_s.push_back(lap.time_s / lap.steps);
    window_s += lap.time_s;
    if (std::abs(std::remainder(lap.time_s, 1.0)) < 1e-4) ++whole_seconds;
  }
  // A fine clock shows a shorter pause, which can decide a short window.
  const double least_s = 4 * whole_seconds > end - begin
                             ? least_pause_s
                             : std::clamp(0.02 * window_s, 0.5, least_pause_s);
  const Spread usual = spread_of(std::move(steps_s));
  std::vector<Pause> pauses;
  for (std::size_t index = begin; index < end; ++index) {
    const Lap lap = lap_of(records, index, by_wall_time);
    const double lost_s = lap.time_s - lap.steps * usual.median;
    if (lost_s > std::max({least_s, 0.2 * usual.median, 8 * usual.deviation * lap.steps})) {
      pauses.push_back({records[index].step, lost_s});
    }
  }
  std::ranges::sort(pauses, {}, &Pause::time_s);
  return pauses;
}

}  // namespace shakedown::job
