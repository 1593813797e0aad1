#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "core/units.h"
#include "stage/section_parts.h"
#include "stages/monitor/stage.h"
#include "stages/monitor/timeline/chart.h"

namespace shakedown::monitor {
namespace {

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
      "where "
      "it is widest), and by up to {} a second. Swings faster than {} are not seen.",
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
  std::vector<const MonitorLog*> logs;
  logs.reserve(evidence.monitors.size());
  for (const MonitorLog& log : evidence.monitors) logs.push_back(&log);
  add("The whole pilot",
      "The stages end to end. Mean and worst are over the hosts and each slice of time. A gap is "
      "unknown, and a signal that stayed at 0 is left out. Point at a moment for its figures.",
      timeline_chart(evidence, logs, must_show));
  for (const SlowSteps& side : timeline.slow_steps) {
    for (const MonitorLog* log : logs) {
      if (side.slowest.empty() || log->stage != "job" || log->placement != side.placement ||
          log->repetition != side.slowest.front().repetition)
        continue;
      LaneChart chart = timeline_chart(evidence, {log}, must_show);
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
