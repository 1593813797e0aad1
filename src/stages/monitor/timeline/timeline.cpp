#include "stages/monitor/timeline/timeline.h"

#include "records/signals.h"
#include "stages/monitor/timeline/timed_steps.h"

namespace shakedown::monitor {
namespace {

std::optional<double> total_of_all_hosts(const SignalSeries& series) {
  double sum = 0;
  for (const std::optional<double>& total : series.host_totals) {
    if (!total) return std::nullopt;
    sum += *total;
  }
  return series.host_totals.empty() ? std::nullopt : std::optional(sum);
}

StageSummary summarise_monitor_log(const MonitorLog& log) {
  StageSummary summary{log.stage,      log.placement,    log.repetition, log.started_at_s,
                       log.duration_s, log.silent_hosts, log.clocks,     log.counter_resets};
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
  summary.round_trips = log.round_trips;
  summary.power = log.power;
  summary.warnings = log.warnings;
  return summary;
}

}  // namespace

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
