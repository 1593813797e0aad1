#include "report/supervised_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/calendar.h"
#include "core/text.h"
#include "supervise/saved_output.h"

namespace shakedown::report {
namespace {

using supervise::Incident;
using supervise::RunState;
using supervise::SupervisedFolder;

constexpr std::size_t most_checkpoint_dots = 120;

// In the order of a PhaseChart's colours.
enum class Spent : std::size_t { stalled, stopped, slow, starting, training };
const std::vector<std::string> spent_names = {"stalled", "no supervisor", "slow", "starting",
                                              "training"};

// The time since supervision began, in a unit that suits the run's length.
struct RunClock {
  double began_s = 0;
  double unit_s = 1;
  std::string label;

  double at(double at_s) const { return (at_s - began_s) / unit_s; }
};

RunClock clock_of_run(const SupervisedFolder& run) {
  const double began_s = run.state.began_s.value_or(0);
  const double wall_s = run.standing.summary.time.wall.count();
  const std::string since = " since " + format_utc(began_s);
  if (wall_s > 5 * 86400) return {began_s, 86400, "days" + since};
  if (wall_s > 3 * 3600) return {began_s, 3600, "hours" + since};
  return wall_s > 300 ? RunClock{began_s, 60, "minutes" + since}
                      : RunClock{began_s, 1, "seconds" + since};
}

// When the time began to be spent in each way.
std::vector<std::pair<double, Spent>> turns_of_run(const JournalEvents& events) {
  std::vector<std::pair<double, Spent>> turns;
  const auto turn = [&](double at_s, Spent spent) {
    turns.emplace_back(turns.empty() ? at_s : std::max(at_s, turns.back().first), spent);
  };
  double before_s = 0;
  for (const JournalEvent& event : events) {
    const double since_s = event.since_s.value_or(event.at_s);
    const EventKind kind = event.event;
    const bool was_at_work = !turns.empty() && (turns.back().second == Spent::training ||
                                                turns.back().second == Spent::slow);
    // Whether the job ran on without its supervisor, the next event tells.
    if (kind == EventKind::began && !was_at_work) {
      if (!turns.empty()) turn(before_s, Spent::stopped);
      turn(event.at_s, Spent::starting);
    }
    if (kind == EventKind::stepping || kind == EventKind::sped_up) turn(since_s, Spent::training);
    if (kind == EventKind::slowed) turn(since_s, Spent::slow);
    if (kind == EventKind::stopped) {
      const std::optional<StopCause> cause = event.stop_cause();
      turn(since_s, cause == StopCause::supervisor_lost ? Spent::stopped : Spent::stalled);
      turn(event.at_s, cause == StopCause::finished ? Spent::training : Spent::starting);
    }
    if (kind == EventKind::ended) turn(event.at_s, Spent::stopped);
    before_s = event.at_s;
  }
  return turns;
}

Plot timeline_plot(const SupervisedFolder& run, const RunClock& clock) {
  PhaseChart::Row row{.label = "job"};
  const auto turns = turns_of_run(run.events);
  for (std::size_t i = 0; i < turns.size(); ++i) {
    const auto [from_s, spent] = turns[i];
    const Seconds length{(i + 1 < turns.size() ? turns[i + 1].first : run.standing.at_s) - from_s};
    if (length <= Seconds{0}) continue;
    const auto kind = static_cast<std::size_t>(spent);
    row.phases.push_back({kind, length.count() / clock.unit_s,
                          fmt::format("{} for {}, from {}", spent_names[kind],
                                      format_duration(length), format_utc(from_s))});
  }
  const std::vector<Incident>& incidents = run.standing.incidents;
  for (std::size_t i = 0; i < incidents.size(); ++i) {
    row.ticks.push_back({clock.at(incidents[i].at_s), false,
                         fmt::format("incident {}: {}", i + 1, incidents[i].text)});
  }
  const std::optional<double> goodput = run.standing.summary.goodput;
  PhaseChart chart{.axis_label = clock.label, .names = spent_names, .rows = {row}};
  if (!run.state.has_stepped())
    chart.names[static_cast<std::size_t>(Spent::starting)] = "no step read";
  return {.title = "goodput",
          .figure = goodput ? fmt::format("{:.1f}%", 100 * *goodput) : unknown,
          .remark = "of the time went into steps that were kept",
          .caption = incidents.empty() ? "" : "Dots: the incidents below, when they were noticed.",
          .chart = chart};
}

std::optional<Plot> progress_plot(const SupervisedFolder& run, const RunClock& clock) {
  LineChart chart{.x = {.label = clock.label, .from_zero = true},
                  .y = {.label = "step", .from_zero = true},
                  .legend = {.candidate = "steps done"}};
  const auto add = [&](double at_s, std::int64_t step, const std::string& what) {
    if (chart.lines.empty()) return;
    chart.lines.back().points.push_back(
        {clock.at(at_s), static_cast<double>(step), fmt::format("step {}: {}", step, what)});
  };
  const auto all = std::ranges::count(run.events, EventKind::checkpoint, &JournalEvent::event);
  const std::size_t stride = static_cast<std::size_t>(all) / most_checkpoint_dots + 1;
  std::size_t checkpoints = 0;
  bool is_stepping = false;
  for (const JournalEvent& event : run.events) {
    const EventKind kind = event.event;
    if (kind == EventKind::stepping) chart.lines.emplace_back();
    is_stepping = is_stepping || kind == EventKind::stepping;
    const bool is_shown = kind == EventKind::stepping || kind == EventKind::stopped ||
                          (kind == EventKind::checkpoint && checkpoints++ % stride == 0);
    if (is_stepping && is_shown && event.step) {
      add(kind == EventKind::stopped ? event.since_s.value_or(event.at_s) : event.at_s, *event.step,
          kind == EventKind::checkpoint ? "checkpoint" : event.text);
    }
    is_stepping = is_stepping && kind != EventKind::stopped;
  }
  const supervise::Standing& now = run.standing;
  if (now.last_step_at_s && now.summary.step)
    add(*now.last_step_at_s, *now.summary.step, "the latest");
  if (chart.lines.empty()) return std::nullopt;
  chart.dense = checkpoints > most_checkpoint_dots / 2;
  for (const Incident& incident : now.incidents) chart.marks.push_back(clock.at(incident.at_s));
  return Plot{.title = "progress",
              .caption = "A line for each start. One that begins below the last has lost steps.",
              .chart = chart};
}

// "The job was back at work after 2 min, and lost 7 steps. ", if it was.
std::string cost_of_incident(const SupervisedFolder& run, const Incident& incident) {
  if (!incident.stopped || incident.attempt <= 0) return "";
  const auto& stop = run.state.attempts.at(static_cast<std::size_t>(incident.attempt) - 1).stopped;
  std::string cost;
  for (const supervise::Recovery& recovery : supervise::recoveries_of(run.state)) {
    if (!stop || recovery.at_s != stop->at_s || !recovery.restore) continue;
    Seconds away = *recovery.restore;
    for (const auto& phase : {recovery.detect, recovery.teardown, recovery.replace})
      away += phase.value_or(Seconds{0});
    const auto lost = static_cast<std::size_t>(recovery.lost_steps.value_or(0));
    cost = fmt::format("The job was back at work after {}{}. ", format_duration(away),
                       recovery.lost_steps ? ", and lost " + counted(lost, "step") : "");
  }
  return cost;
}

void add_incident(Section& section, const SupervisedFolder& run, std::size_t index) {
  const Incident& incident = run.standing.incidents[index];
  section.add(
      Subheading{fmt::format("{}. {} at {}{}", index + 1, incident.cause, format_utc(incident.at_s),
                             incident.step ? fmt::format(", step {}", *incident.step) : "")});
  List story{{incident.text}};
  for (const diagnose::Culprit& culprit : incident.culprits) {
    if (!contains(incident.text, culprit.evidence)) story.items.push_back(culprit.evidence);
  }
  story.items.insert(story.items.end(), incident.consequences.begin(), incident.consequences.end());
  section.add(story);
  Table places{{"count", "ranks", "hosts", "where they were"}};
  for (const diagnose::Crowd& crowd : incident.places) {
    places.rows.push_back(
        {std::to_string(crowd.count), crowd.ranks, join(crowd.hosts, ", "), crowd.place});
  }
  if (!places.rows.empty()) section.add(places);
  section.add(Paragraph{fmt::format(
      "{}In the supervisor's folder, {} has the job's output{}.", cost_of_incident(run, incident),
      supervise::output_file_of("", static_cast<std::size_t>(incident.attempt)).string(),
      incident.evidence ? ", and " + *incident.evidence + " what each rank was doing" : "")});
}

Section incidents_section(const SupervisedFolder& run) {
  Section section{"Incidents"};
  const std::vector<Incident>& incidents = run.standing.incidents;
  for (std::size_t i = 0; i < incidents.size(); ++i) add_incident(section, run, i);
  if (incidents.empty()) section.add(Paragraph{"The supervisor has seen none."});
  Table journal{{"when", "event", "what happened"}};
  for (const JournalEvent& event : run.events) {
    if (event.event == EventKind::checkpoint || event.event == EventKind::checkpoint_asked)
      continue;
    journal.rows.push_back({format_utc(event.at_s), name_of(event.event), event.text});
  }
  section.add(FoldedTable{"The journal, without the checkpoints", journal});
  return section;
}

Tone tone_of_run(const SupervisedFolder& run) {
  if (run.standing.state == RunState::dead) return Tone::bad;
  if (!run.state.ended) {
    return run.standing.state == RunState::running && !run.standing.slowdown ? Tone::neutral
                                                                             : Tone::undecided;
  }
  const std::optional<Ending> ending = run.state.ended->ending();
  if (ending == Ending::finished) return Tone::good;
  return ending == Ending::deadline || ending == Ending::interrupted ? Tone::undecided : Tone::bad;
}

}  // namespace

Document supervised_document(const SupervisedFolder& run) {
  const supervise::Standing& standing = run.standing;
  const RunClock clock = clock_of_run(run);
  Section timeline{"Timeline", {timeline_plot(run, clock), time_table(standing.summary.time)}};
  if (std::optional<Plot> plot = progress_plot(run, clock)) timeline.add(std::move(*plot));
  Document document{
      .title = "Supervised job",
      .outcome = standing.summary.outcome.value_or(name_of(standing.state)),
      .tone = tone_of_run(run),
      .headline = standing.headline,
      .sections = {{"State at " + format_utc(standing.at_s), {supervise::standing_table(standing)}},
                   timeline,
                   incidents_section(run)}};
  if (standing.next_step) document.notice = "Next: " + *standing.next_step + ".";
  return document;
}

}  // namespace shakedown::report
