#include "stages/monitor/timeline/timed_steps.h"

#include <algorithm>
#include <cmath>

#include "job/warmup.h"
#include "records/signals.h"

namespace shakedown::monitor {
namespace {

// A slow step exceeds its run's median by both of these.
constexpr double least_slow_share = 0.05;
constexpr double least_slow_deviations = 4;
// A shorter pause may be only a line that came late.
constexpr double least_pause_ratio = 1.5;

double median_step_value(std::vector<double> values) {
  std::ranges::sort(values);
  return nearest_rank(values, 50);
}

void mark_slow_steps(std::vector<TimedStep>& steps) {
  std::vector<double> values;
  values.reserve(steps.size());
  for (const TimedStep& step : steps) values.push_back(step.time_s);
  const double median = median_step_value(values);
  for (double& value : values) value = std::abs(value - median);
  const double deviation = 1.4826 * median_step_value(values);
  const double limit =
      median + std::max(least_slow_share * median, least_slow_deviations * deviation);
  for (TimedStep& step : steps) step.is_slow = step.time_s > limit;
}

}  // namespace

std::vector<TimedStep> timed_steps(const Evidence& evidence, const MonitorLog& log) {
  const auto run = std::ranges::find_if(evidence.runs, [&](const JobRun& one) {
    return log.stage == "job" && log.placement == one.placement && log.repetition == one.repetition;
  });
  if (run == evidence.runs.end()) return {};
  const std::vector<double>& ends_s = log.step_ends_s;
  std::vector<TimedStep> steps;
  for (auto i = job::Warmup(evidence).of(*run);
       i < std::min(ends_s.size(), run->log.records.size()); ++i) {
    const StepRecord& record = run->log.records[i];
    const auto count = static_cast<double>(std::max<std::int64_t>(record.steps, 1));
    const double own_s = record.step_time_s * count;
    const double gap_s = i == 0 || run->log.sampled ? own_s : ends_s[i] - ends_s[i - 1];
    const double length_s = gap_s > least_pause_ratio * own_s ? gap_s : own_s;
    steps.push_back({record.step, ends_s[i] - length_s, ends_s[i], length_s / count});
  }
  if (!steps.empty()) mark_slow_steps(steps);
  return steps;
}

std::optional<SignalLevel> level_during(const SignalSeries& series, double bin_s, double from_s,
                                        double to_s, double least_known) {
  const SignalKind* kind = find_signal(series.signal);
  if (kind == nullptr || bin_s <= 0) return std::nullopt;
  const double sign = kind->worse == SignalKind::Worse::lower ? -1 : 1;
  const std::size_t count =
      std::min({series.mean.size(), series.worst.size(), series.worst_host.size()});
  SignalLevel level;
  double known_s = 0;
  const double first = std::clamp(from_s / bin_s, 0.0, static_cast<double>(count));
  for (auto i = static_cast<std::size_t>(first); i < count; ++i) {
    const double start_s = static_cast<double>(i) * bin_s;
    if (start_s >= to_s) break;
    const double overlap_s = std::min(to_s, start_s + bin_s) - std::max(from_s, start_s);
    const std::optional<double>& mean = series.mean[i];
    const std::optional<double>& worst = series.worst[i];
    if (!mean || !worst || overlap_s <= 0) continue;
    if (known_s == 0 || sign * *worst > sign * level.peak) {
      level.peak = *worst;
      level.host = series.worst_host[i];
    }
    // Running means, which stay exact for a signal that never changes.
    known_s += overlap_s;
    level.mean += (*mean - level.mean) * (overlap_s / known_s);
    level.worst += (*worst - level.worst) * (overlap_s / known_s);
  }
  if (known_s <= std::max(least_known * (to_s - from_s), 0.0)) return std::nullopt;
  return level;
}

}  // namespace shakedown::monitor
