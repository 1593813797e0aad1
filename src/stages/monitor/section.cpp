#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "core/text.h"
#include "stage/section_parts.h"
#include "stages/monitor/stage.h"

namespace shakedown::monitor {
namespace {

// "net", "candidate 2".
std::string monitored_name(const MonitorLog& log) {
  if (log.stage != "job" || !log.placement) return log.stage;
  return fmt::format("{} {}", *log.placement, log.repetition.value_or(1));
}

// "round trip, a to b".
std::string signal_label(const SignalKind& kind, const std::optional<std::string>& path) {
  return path ? fmt::format("{}, {}", kind.label, *path) : kind.label;
}

// With its unit.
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

constexpr double most_timeline_columns = 240;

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

// None is finer than the logs' bins.
TimeColumns cut_into_columns(const Evidence& evidence, std::span<const MonitorLog> logs) {
  double total_s = 0;
  double finest_s = INFINITY;
  for (const MonitorLog& log : logs) {
    total_s += std::max(log.duration_s, 0.0);
    finest_s = std::min(finest_s, log.bin_s);
  }
  if (total_s <= 0) return {};
  TimeColumns cut{.width_s = std::max(total_s / most_timeline_columns, finest_s)};
  cut.columns.resize(static_cast<std::size_t>(std::ceil(total_s / cut.width_s)));
  std::vector<double> held_s(cut.columns.size());
  double start_s = 0;
  for (const MonitorLog& log : logs) {
    const std::vector<TimedStep> steps = timed_steps(evidence, log);
    for (std::size_t i = 0; i < cut.columns.size(); ++i) {
      const double left_s = static_cast<double>(i) * cut.width_s - start_s;
      const double from_s = std::max(left_s, 0.0);
      const double to_s = std::min(left_s + cut.width_s, log.duration_s);
      if (to_s - from_s <= held_s[i]) continue;
      held_s[i] = to_s - from_s;
      fill_time_column(cut.columns[i], log, steps, from_s, to_s);
    }
    start_s += log.duration_s;
  }
  return cut;
}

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

// The logs end to end, with the steps on top. Signals that stayed at 0 are left out; those in
// `must_show` come first where there are too many.
LaneChart timeline_chart(const Evidence& evidence, std::span<const MonitorLog> logs,
                         const std::vector<std::string>& must_show) {
  const TimeColumns cut = cut_into_columns(evidence, logs);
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
  for (const MonitorLog& log : logs) {
    const Span span{start, start + log.duration_s / unit_s};
    if (logs.size() > 1) chart.phases.push_back({span, monitored_name(log)});
    start = span.high;
  }
  add_step_lane(cut, chart);
  for (const SignalKey& key : signals_to_draw(cut, must_show)) add_signal_lane(cut, key, chart);
  return chart;
}

std::string slow_steps_finding(const SlowSteps& side) {
  using State = SlowStepsState;
  if (!side.slow_records) {
    return fmt::format(
        "The {}'s steps are not on the timeline: their lines came in bursts or not at all. Print "
        "each step as it ends (PYTHONUNBUFFERED=1), or with an exact timestamp.",
        side.placement);
  }
  const std::string records = counted(side.timed_records, "step record");
  if (side.state == State::none)
    return fmt::format("None of the {}'s {} stands out as slow in its run.", side.placement,
                       records);
  const char* finding =
      side.state == State::coincide      ? "They coincide with the signals below, beyond chance"
      : side.state == State::unexplained ? "No signal is seen to coincide with them beyond chance"
      : side.state == State::too_few     ? "That is too little to tell a coincidence from chance"
                                         : "No signal is known for them";
  return fmt::format("Slow in the {}: {} of {}. {}.", side.placement, *side.slow_records, records,
                     finding);
}

std::string coinciding_steps(const Coincidence& found) {
  std::vector<std::string> names;
  for (const StepMention& step : found.steps) {
    if (names.size() < 3)
      names.push_back(fmt::format("run {} step {}", step.repetition, step.step));
  }
  const std::size_t more = found.step_count - names.size();
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

// Gives the labels of the signals that it names.
std::vector<std::string> add_slow_steps(const PilotTimeline& timeline, Section& section) {
  Table table{{"placement", "signal", "in slow steps", "in the others", "p", "host", "slow steps"},
              {}};
  std::vector<std::string> labels;
  for (const SlowSteps& side : timeline.slow_steps) {
    section.add(Paragraph{slow_steps_finding(side)});
    for (const Coincidence& found : side.coincidences) {
      const SignalKind& kind = *find_signal(found.signal);
      labels.push_back(signal_label(kind, found.path));
      table.rows.push_back({side.placement, labels.back(), signal_value(kind, found.in_slow_steps),
                            signal_value(kind, found.in_other_steps),
                            fmt::format("{:.1g}", found.p_value), found.host.value_or(""),
                            coinciding_steps(found)});
    }
  }
  if (labels.empty()) return labels;
  section.add(std::move(table));
  section.add(Paragraph{
      "Figures are the worst host's. p allows for the number of signals, and for bursts. A signal "
      "may be the effect of a slow step as well as its cause."});
  return labels;
}

std::string power_swing_finding(const std::optional<PowerSwing>& power) {
  if (!power) return "The power swing is unknown: no run has enough readings from nvidia-smi.";
  const auto watts = [](double value) { return signal_value(kind_of(Signal::gpu_power_w), value); };
  return fmt::format(
      "The GPUs of {} swing together by {}, from {} to {} (5th to 95th percentile, in the run "
      "where it is widest), and by up to {} a second. Swings faster than {} are not seen.",
      counted(static_cast<std::size_t>(power->hosts), "host"), watts(power->swing_w),
      watts(power->low_w), watts(power->high_w), watts(power->steepest_w_per_s),
      format_duration(Seconds{2 * power->interval_s}));
}

void add_timeline_plots(const Evidence& evidence, const PilotTimeline& timeline,
                        const std::vector<std::string>& must_show, Section& section) {
  const auto add = [&](const std::string& title, const std::string& caption, LaneChart chart) {
    if (!chart.lanes.empty())
      section.add(Plot{.title = title, .caption = caption, .chart = std::move(chart)});
  };
  add("The whole pilot",
      "The stages end to end. Mean and worst are over the hosts and each slice of time. A gap is "
      "unknown, and a signal that stayed at 0 is left out. Point at a moment for its figures.",
      timeline_chart(evidence, evidence.monitors, must_show));
  for (const SlowSteps& side : timeline.slow_steps) {
    for (const MonitorLog& log : evidence.monitors) {
      if (side.slowest.empty() || log.stage != "job" || log.placement != side.placement ||
          log.repetition != side.slowest.front().repetition)
        continue;
      LaneChart chart = timeline_chart(evidence, {&log, 1}, must_show);
      chart.series = stage::series_of(side.placement);
      add(fmt::format("The {}'s run {}, which has its slowest step", side.placement,
                      side.slowest.front().repetition),
          "", std::move(chart));
    }
  }
}

Table monitored_signals_table(const Evidence& evidence, const PilotTimeline& timeline) {
  Table table{{"during", "signal", "mean", "worst", "on"}, {}};
  for (std::size_t i = 0; i < timeline.stages.size(); ++i) {
    for (const SignalSummary& signal : timeline.stages[i].signals) {
      const SignalKind& kind = *find_signal(signal.signal);
      if (signal.mean == 0) continue;
      table.rows.push_back({monitored_name(evidence.monitors[i]), signal_label(kind, signal.path),
                            signal_value(kind, signal.mean), signal_value(kind, signal.worst),
                            signal.worst_host.value_or("")});
    }
  }
  return table;
}

std::vector<std::string> monitoring_notes(const Evidence& evidence) {
  std::map<std::string, std::vector<std::string>> stages_by_note;
  for (const MonitorLog& log : evidence.monitors) {
    std::vector<std::string> notes = log.warnings;
    if (!log.silent_hosts.empty())
      notes.push_back(list_briefly(log.silent_hosts) + " did not report to the end");
    if (log.counter_resets > 0) notes.emplace_back("counters were reset, which leaves gaps");
    if (log.clocks && std::abs(log.clocks->offset_s) > 0.1 + log.clocks->uncertainty_s) {
      notes.push_back(fmt::format("clocks were corrected by up to {:.1f} s, on {}",
                                  std::abs(log.clocks->offset_s), log.clocks->host));
    }
    for (const std::string& note : notes) stages_by_note[note].push_back(monitored_name(log));
  }
  std::vector<std::string> lines;
  lines.reserve(stages_by_note.size());
  for (const auto& [note, stages] : stages_by_note)
    lines.push_back(fmt::format("During {}: {}.", list_briefly(stages, 3), note));
  return lines;
}

}  // namespace

Section timeline_section(const Evidence& evidence, const std::optional<PilotTimeline>& timeline) {
  Section section{"Timeline"};
  if (!timeline) return section;
  const std::vector<std::string> coinciding = add_slow_steps(*timeline, section);
  section.add(Paragraph{power_swing_finding(timeline->power_swing)});
  add_timeline_plots(evidence, *timeline, coinciding, section);
  if (std::vector<std::string> notes = monitoring_notes(evidence); !notes.empty())
    section.add(stage::short_list(std::move(notes), 10));
  if (Table table = monitored_signals_table(evidence, *timeline); !table.rows.empty())
    section.add(FoldedTable{"Each signal that rose above 0, per host", std::move(table)});
  return section;
}

}  // namespace shakedown::monitor
