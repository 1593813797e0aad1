#include "status/stages.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/calendar.h"
#include "core/json.h"
#include "core/text.h"
#include "document/cells.h"
#include "records/run_directory.h"
#include "stages/all/pulse.h"
#include "supervise/presence.h"

namespace shakedown::status {
namespace {

using supervise::RunState;

std::optional<stages::Pulse> read_pulse(const os::Path& folder) {
  try {
    const auto pulse = parse_json_text(os::read_file(folder / stages::pulse_name).value_or(""))
                           .get<stages::Pulse>();
    return pulse.stages.empty() ? std::nullopt : std::optional(pulse);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

// Runs that are done tell more than the recipe does.
std::optional<Seconds> time_to_go(const Evidence& evidence, const stages::Pulse& pulse) {
  if (pulse.stages == std::vector<std::string>{"job"} && !evidence.runs.empty()) {
    const auto done = static_cast<double>(evidence.runs.size());
    double took_s = 0;
    for (const JobRun& run : evidence.runs) took_s += run.duration_s;
    for (const int look : evidence.plan.looks) {
      const double runs = look * (evidence.plan.baseline ? 2 : 1);
      if (runs > done) return Seconds{(runs - done - pulse.share_done) * took_s / done};
    }
  }
  if (!pulse.expected_end_s || *pulse.expected_end_s < pulse.at_s) return std::nullopt;
  return Seconds{*pulse.expected_end_s - pulse.at_s};
}

// The report is written last, so one that is older than the records is of an earlier try.
bool has_fresh_report(const os::Path& folder) {
  std::error_code missing;
  const auto recorded = std::filesystem::last_write_time(folder / "records.jsonl", missing);
  const auto written = std::filesystem::last_write_time(folder / "report.html", missing);
  return !missing && written + std::chrono::seconds{1} >= recorded;
}

void conclude_standing(const os::Path& folder, const Evidence& evidence, StagesStanding& standing) {
  standing.state = RunState::ended;
  if (has_fresh_report(folder)) {
    standing.report = std::filesystem::absolute(folder / "report.html").lexically_normal().string();
  }
  if (evidence.gate) {
    standing.stage = evidence.gate->stage;
    standing.headline = fmt::format("The run stopped at the stage {}: {}.", evidence.gate->stage,
                                    evidence.gate->cause);
    standing.next_step = evidence.gate->next_step;
  } else if (standing.report) {
    standing.headline = "The run has ended.";
    standing.next_step = "read its verdict in " + *standing.report;
  } else {
    standing.headline = "Nothing is running, and there is no report, so the run may be unfinished.";
    standing.next_step =
        fmt::format("`shakedown report {}` shows what was measured", shell_quote(folder.string()));
  }
}

}  // namespace

StagesStanding read_stages_standing(const os::Path& folder) {
  const supervise::Presence presence =
      supervise::presence_of(folder / ".shakedown-lock", folder / stages::pulse_name, "machine");
  const std::optional<stages::Pulse> pulse = read_pulse(folder);
  const Evidence evidence = read_run_directory(folder);
  StagesStanding standing{.hosts = names_of(evidence.plan.baseline.value_or(Placement{}).hosts),
                          .finished_runs = evidence.runs.size()};
  for (const Host& host : evidence.plan.candidate.hosts) {
    if (std::ranges::count(standing.hosts, host.name) == 0) standing.hosts.push_back(host.name);
  }
  if (!pulse) {
    standing.headline = "The run is under way.";
    if (presence != supervise::Presence::alive) conclude_standing(folder, evidence, standing);
    return standing;
  }
  standing.step = pulse->step;
  standing.step_time_s = pulse->step_time_s;
  standing.stage = pulse->stages.front();
  standing.later_stages.assign(pulse->stages.begin() + 1, pulse->stages.end());
  if (!pulse->task.empty()) {
    standing.task = pulse->task;
    standing.share_done = std::clamp(pulse->share_done, 0.0, 1.0);
  }
  const std::string where = "the stage " + pulse->stages.front();
  if (presence == supervise::Presence::alive) {
    standing.time_left = time_to_go(evidence, *pulse);
    standing.headline = fmt::format("The run is under way, in {}.", where);
  } else if (presence == supervise::Presence::silent) {
    standing.state = RunState::silent;
    standing.headline =
        fmt::format("The run has done nothing since {}, in {}.", format_utc(pulse->at_s), where);
    standing.next_step = "if its command is paused, let it go on";
  } else {
    standing.state = RunState::dead;
    standing.headline = fmt::format("The run is dead: its command was last seen at {}, in {}.",
                                    format_utc(pulse->at_s), where);
    standing.next_step = "give the same command with --resume, which keeps what was finished";
  }
  return standing;
}

Table stages_table(const StagesStanding& standing) {
  Table table;
  const auto add = [&](const char* name, const std::string& value) {
    table.rows.push_back({name, value});
  };
  if (standing.task) {
    add("task",
        fmt::format("{}, {:.0f}% done", *standing.task, 100 * standing.share_done.value_or(0)));
  }
  if (standing.step) add("step", std::to_string(*standing.step));
  if (standing.step_time_s) add("pace", duration_or_unknown(standing.step_time_s) + " a step");
  if (standing.finished_runs > 0) add("finished runs", std::to_string(standing.finished_runs));
  if (!standing.later_stages.empty()) add("stages to come", join(standing.later_stages, ", "));
  if (standing.state == RunState::running) {
    add("time left",
        standing.time_left ? "about " + format_duration(*standing.time_left) : unknown);
  }
  add("hosts", list_briefly(standing.hosts));
  return table;
}

}  // namespace shakedown::status
