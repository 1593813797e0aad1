#include "stages/monitor/timeline/chart.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/units.h"
#include "document/table.h"
#include "stages/monitor/timeline/columns.h"

namespace shakedown::monitor {
namespace {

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
