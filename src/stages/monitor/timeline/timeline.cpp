#include "stages/monitor/timeline/timeline.h"

#include <algorithm>
#include <cmath>

#include "job/warmup.h"

namespace shakedown::monitor {
namespace {

// A slow step exceeds its run's median by both of these.
constexpr double least_slow_share = 0.05;
constexpr double least_slow_deviations = 4;
// A shorter pause may be only a line that came late.
constexpr double least_pause_ratio = 1.5;

void mark_slow_steps(std::vector<TimedStep>& steps) {
  std::vector<double> values(steps.size());
  std::ranges::transform(steps, values.begin(), &TimedStep::time_s);
  std::ranges::sort(values);
  const double median = nearest_rank(values, 50);
  for (double& value : values) value = std::abs(value - median);
  std::ranges::sort(values);
  const double deviation = 1.4826 * nearest_rank(values, 50);
  const double limit =
      median + std::max(least_slow_share * median, least_slow_deviations * deviation);
  for (TimedStep& step : steps) step.is_slow = step.time_s > limit;
}

std::optional<double> total_of_all_hosts(const SignalSeries& series) {
  double sum = 0;
  for (const std::optional<double>& total : series.host_totals) {
    if (!total) return std::nullopt;
    sum += *total;
  }
  return series.host_totals.empty() ? std::nullopt : std::optional(sum);
}

StageSummary summarise_monitor_log(const MonitorLog& log) {
  StageSummary summary{log.stage,        log.placement,      log.repetition,
                       log.started_at_s, log.duration_s,     log.silent_hosts,
                       log.clocks,       log.counter_resets, {},
                       log.round_trips,  log.power,          log.warnings};
  for (const SignalSeries& series : log.series) {
    const SignalKind* kind = find_signal(series.signal);
    const auto level = level_during(series, log.bin_s, 0, log.duration_s, 0);
    if (kind == nullptr || !level) continue;
    const auto host = static_cast<std::size_t>(level->host);
    summary.signals.push_back(
        {series.signal, series.path, kind->unit_name(), level->mean, level->peak,
         host < log.hosts.size() ? std::optional(log.hosts[host]) : std::nullopt,
         total_of_all_hosts(series)});
  }
  return summary;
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

std::optional<PilotTimeline> timeline_of(const Evidence& evidence) {
  if (evidence.monitors.empty()) return std::nullopt;
  PilotTimeline timeline{.slow_steps = explain_slow_steps(evidence)};
  std::optional<PowerSwing>& largest = timeline.power_swing;
  for (const MonitorLog& log : evidence.monitors) {
    timeline.stages.push_back(summarise_monitor_log(log));
    if (log.stage == "job" && log.power && (!largest || log.power->swing_w > largest->swing_w))
      largest = log.power;
  }
  return timeline;
}

}  // namespace shakedown::monitor
