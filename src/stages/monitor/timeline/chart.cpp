#include "stages/monitor/timeline/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/units.h"
#include "document/table.h"
#include "records/signals.h"
#include "stages/monitor/timeline/timed_steps.h"

namespace shakedown::monitor {
namespace {

using SignalKey = std::pair<Signal, std::optional<std::string>>;

// An equal slice of some logs that are laid end to end.
struct TimeColumn {
  // The log that holds most of it.
  const MonitorLog* log = nullptr;
  std::map<SignalKey, SignalLevel> levels;
  // Of the steps that run in it.
  std::optional<TimedStep> slowest_step;
  double mean_step_s = 0;
};

struct TimeColumns {
  double width_s = 0;
  std::vector<TimeColumn> columns;
};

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

// No more than `most`, and none finer than the logs' bins.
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

constexpr std::size_t most_timeline_columns = 240;
constexpr std::size_t most_signal_lanes = 12;

// They mirror what was sent, so they show only where slow steps go with them.
bool is_mirror_signal(Signal signal) {
  return signal == Signal::received_bytes || signal == Signal::tcp_segments ||
         signal == Signal::efa_received_bytes || signal == Signal::ib_received_bytes;
}

std::vector<SignalKey> signals_to_draw(const TimeColumns& cut,
                                       const std::vector<std::string>& must_show) {
  // The lower, the sooner it is kept. Many zones make many paths.
  std::map<SignalKey, int> ranks;
  for (const TimeColumn& column : cut.columns) {
    for (const auto& [key, level] : column.levels) {
      if (std::ranges::count(must_show, signal_label(kind_of(key.first), key.second)) > 0) {
        ranks[key] = 0;
      } else if (level.mean > 0 && !is_mirror_signal(key.first)) {
        ranks[key] = key.second ? 2 : 1;
      }
    }
  }
  std::vector<SignalKey> keys;
  keys.reserve(ranks.size());
  for (const auto& [key, rank] : ranks) keys.push_back(key);
  std::ranges::stable_sort(keys, {}, [&](const SignalKey& key) { return ranks.at(key); });
  keys.resize(std::min(keys.size(), most_signal_lanes));
  std::ranges::sort(keys);
  return keys;
}

void add_step_lane(const TimeColumns& cut, LaneChart& chart) {
  LaneChart::Lane lane{.label = "step time"};
  for (std::size_t i = 0; i < cut.columns.size(); ++i) {
    const std::optional<TimedStep>& step = cut.columns[i].slowest_step;
    lane.mean.push_back(step ? std::optional(cut.columns[i].mean_step_s) : std::nullopt);
    lane.worst.push_back(step ? std::optional(step->time_s) : std::nullopt);
    if (!step) continue;
    lane.top = std::max(lane.top, step->time_s);
    chart.columns[i].is_marked = step->is_slow;
    chart.columns[i].hover +=
        fmt::format("\nstep {}: {}{}", step->step, format_duration(Seconds{step->time_s}),
                    step->is_slow ? ", slow" : "");
  }
  lane.top_label = format_duration(Seconds{lane.top});
  if (lane.top > 0) chart.lanes.push_back(std::move(lane));
}

void add_signal_lane(const TimeColumns& cut, const SignalKey& key, LaneChart& chart) {
  const SignalKind& kind = kind_of(key.first);
  const std::string label = signal_label(kind, key.second);
  LaneChart::Lane lane{.label = key.second ? label : label + ", per host"};
  for (std::size_t i = 0; i < cut.columns.size(); ++i) {
    const TimeColumn& column = cut.columns[i];
    const auto found = column.levels.find(key);
    const bool is_known = found != column.levels.end();
    lane.mean.push_back(is_known ? std::optional(found->second.mean) : std::nullopt);
    lane.worst.push_back(is_known ? std::optional(found->second.peak) : std::nullopt);
    std::string& hover = chart.columns[i].hover;
    hover += "\n" + label + ": " + (is_known ? signal_value(kind, found->second.mean) : unknown);
    if (!is_known) continue;
    const SignalLevel& level = found->second;
    lane.top = std::max({lane.top, level.mean, level.peak});
    if (level.peak != level.mean) hover += ", worst " + signal_value(kind, level.peak);
    const auto host = static_cast<std::size_t>(level.host);
    if (host < column.log->hosts.size()) hover += " on " + column.log->hosts[host];
  }
  lane.top_label = signal_value(kind, lane.top);
  chart.lanes.push_back(std::move(lane));
}

}  // namespace

std::string monitored_name(const MonitorLog& log) {
  if (log.stage != "job" || !log.placement) return log.stage;
  return fmt::format("{} {}", *log.placement, log.repetition.value_or(1));
}

std::string signal_label(const SignalKind& kind, const std::optional<std::string>& path) {
  return path ? fmt::format("{}, {}", kind.label, *path) : kind.label;
}

std::string signal_value(const SignalKind& kind, double value) {
  using Unit = SignalKind::Unit;
  if (kind.unit == Unit::bytes) return format_bandwidth({value * 8});
  if (kind.unit == Unit::microseconds) return format_duration(Seconds{value / 1e6});
  if (kind.unit == Unit::watts && value >= 1e4) return format_number(value / 1e3) + " kW";
  return format_number(value) + (kind.unit == Unit::events    ? "/s"
                                 : kind.unit == Unit::percent ? "%"
                                 : kind.unit == Unit::watts   ? " W"
                                                              : "");
}

LaneChart timeline_chart(const Evidence& evidence, const std::vector<const MonitorLog*>& logs,
                         const std::vector<std::string>& must_show) {
  const TimeColumns cut = cut_into_columns(evidence, logs, most_timeline_columns);
  const bool in_minutes = cut.width_s * static_cast<double>(cut.columns.size()) > 600;
  const double unit_s = in_minutes ? 60 : 1;
  LaneChart chart{.x_label = in_minutes ? "minutes" : "seconds",
                  .marked_label = "a slow step",
                  .column_width = cut.width_s / unit_s};
  for (const TimeColumn& column : cut.columns) {
    const Seconds at{cut.width_s * static_cast<double>(chart.columns.size())};
    const std::string name = column.log == nullptr ? "" : ", " + monitored_name(*column.log);
    chart.columns.push_back({.hover = "at " + format_duration(at) + name});
  }
  double start = 0;
  for (const MonitorLog* log : logs) {
    const Span span{start, start + log->duration_s / unit_s};
    if (logs.size() > 1) chart.phases.push_back({span, monitored_name(*log)});
    start = span.high;
  }
  add_step_lane(cut, chart);
  for (const SignalKey& key : signals_to_draw(cut, must_show)) add_signal_lane(cut, key, chart);
  return chart;
}

}  // namespace shakedown::monitor
