#include "stages/monitor/timeline/columns.h"

#include <algorithm>
#include <cmath>

namespace shakedown::monitor {
namespace {

void fill_time_column(TimeColumn& column, const MonitorLog& log,
                      const std::vector<TimedStep>& steps, double from_s, double to_s) {
  column = {.log = &log};
  for (const SignalSeries& series : log.series) {
    const SignalKind* kind = find_signal(series.signal);
    // Rounding must not let in a sliver of the next bin, with its peak.
    const auto level = level_during(series, log.bin_s, from_s + 1e-6, to_s - 1e-6, 0);
    if (kind != nullptr && level) column.levels[{kind->signal, series.path}] = *level;
  }
  double count = 0;
  for (auto step = std::ranges::upper_bound(steps, from_s, {}, &TimedStep::to_s);
       step != steps.end() && step->from_s < to_s; ++step) {
    column.mean_step_s += (step->time_s - column.mean_step_s) / ++count;
    if (!column.slowest_step || step->time_s > column.slowest_step->time_s)
      column.slowest_step = *step;
  }
}

}  // namespace

TimeColumns cut_into_columns(const Evidence& evidence, const std::vector<const MonitorLog*>& logs,
                             std::size_t most) {
  double total_s = 0;
  double finest_s = INFINITY;
  for (const MonitorLog* log : logs) {
    total_s += std::max(log->duration_s, 0.0);
    finest_s = std::min(finest_s, log->bin_s);
  }
  if (total_s <= 0) return {};
  TimeColumns cut{.width_s = std::max(total_s / static_cast<double>(most), finest_s)};
  cut.columns.resize(static_cast<std::size_t>(std::ceil(total_s / cut.width_s)));
  std::vector<double> held_s(cut.columns.size());
  double start_s = 0;
  for (const MonitorLog* log : logs) {
    const std::vector<TimedStep> steps = timed_steps(evidence, *log);
    for (std::size_t i = 0; i < cut.columns.size(); ++i) {
      const double left_s = static_cast<double>(i) * cut.width_s - start_s;
      const double from_s = std::max(left_s, 0.0);
      const double to_s = std::min(left_s + cut.width_s, log->duration_s);
      if (to_s - from_s <= held_s[i]) continue;
      held_s[i] = to_s - from_s;
      fill_time_column(cut.columns[i], *log, steps, from_s, to_s);
    }
    start_s += log->duration_s;
  }
  return cut;
}

}  // namespace shakedown::monitor
