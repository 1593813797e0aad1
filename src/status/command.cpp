#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/calendar.h"
#include "core/text.h"
#include "document/cells.h"
#include "os/descriptor.h"
#include "records/read_record.h"
#include "records/run_directory.h"
#include "stages/all/pulse.h"
#include "status/commands.h"
#include "supervise/journal.h"
#include "supervise/standing.h"

namespace shakedown::status {
namespace {

using supervise::RunState;

// Where a run directory stands: a pilot's, an acceptance's or a tuning's.
struct StagesStanding {
  RunState state = RunState::running;
  // Of the job's run that is under way.
  std::optional<std::int64_t> step;
  std::optional<double> step_time_s;
  std::vector<std::string> hosts;
  // The one under way, or at which it stopped.
  std::optional<std::string> stage;
  std::vector<std::string> later_stages;
  std::optional<std::string> task;
  std::optional<double> share_done;
  std::size_t finished_runs = 0;
  // An estimate, which leaves out runs that an undecided pilot may add.
  std::optional<Seconds> time_left;
  std::optional<std::string> report;
  std::string headline;
  std::optional<std::string> next_step;
};
SHAKEDOWN_FIELDS(StagesStanding, state, step, step_time_s, hosts, stage, later_stages, task,
                 share_done, finished_runs, time_left, report, headline, next_step)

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

StagesStanding read_stages_standing(const os::Path& folder) {
  const supervise::Presence presence =
      supervise::presence_of(folder / ".shakedown-lock", folder / stages::pulse_name, "machine");
  const std::optional<stages::Pulse> pulse =
      read_record<stages::Pulse>(folder / stages::pulse_name);
  const Evidence evidence = read_run_directory(folder);
  StagesStanding standing{.hosts = names_of(evidence.plan.baseline.value_or(Placement{}).hosts),
                          .finished_runs = evidence.runs.size()};
  for (const Host& host : evidence.plan.candidate.hosts) {
    if (std::ranges::count(standing.hosts, host.name) == 0) standing.hosts.push_back(host.name);
  }
  if (!pulse || pulse->stages.empty()) {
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
  const auto add = [&](const char* name, const auto& text) { table.rows.push_back({name, text}); };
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

using StatusAnswer = Answer<std::variant<supervise::Standing, StagesStanding>>;

constexpr std::size_t most_incidents_shown = 3;
constexpr const char* clear_screen = "\033[H\033[J";

template <typename Record>
StatusAnswer answer_with(const Record& standing, const Table& table) {
  const bool is_unattended = standing.state == RunState::dead || standing.state == RunState::silent;
  const Lines lead{{printable(standing.headline),
                    standing.next_step ? "Next: " + printable(*standing.next_step) + "." : ""}};
  return {standing, {lead, table}, {}, is_unattended ? ExitCode::inconclusive : ExitCode::done};
}

Blocks last_incidents(const std::vector<supervise::Incident>& all, const std::string& folder) {
  if (all.empty()) return {};
  const std::size_t shown = std::min(all.size(), most_incidents_shown);
  List list;
  for (std::size_t i = all.size() - shown; i < all.size(); ++i) {
    const supervise::Incident& incident = all[i];
    list.items.push_back(printable(
        fmt::format("{} {}: {}{}", format_utc(incident.at_s), incident.cause, incident.text,
                    incident.consequences.empty() ? "" : "; " + incident.consequences.back())));
  }
  return {
      Subheading{shown < all.size() ? fmt::format("The last {} of {} incidents:", shown, all.size())
                                    : "Incidents:"},
      list,
      Paragraph{fmt::format("`shakedown report {} --out report.html` gives the evidence.",
                            shell_quote(folder))}};
}

StatusAnswer look_at_folder(const std::string& folder) {
  if (supervise::has_journal(folder)) {
    const supervise::Standing standing = supervise::read_supervised_folder(folder).standing;
    StatusAnswer answer = answer_with(standing, supervise::standing_table(standing));
    std::ranges::move(last_incidents(standing.incidents, folder), std::back_inserter(answer.shown));
    return answer;
  }
  if (!is_run_directory(folder)) {
    throw bad_input({folder}, "no supervisor's journal and no run directory can be read here",
                    "name the folder that was given to --out");
  }
  const StagesStanding standing = read_stages_standing(folder);
  return answer_with(standing, stages_table(standing));
}

StatusAnswer answer_status(const Arguments& arguments) {
  // Standard output is for the one JSON object.
  const int screen = arguments.has("--json") ? STDERR_FILENO : STDOUT_FILENO;
  const bool redraws = ::isatty(screen) == 1 && os::environment_value("TERM") != "dumb";
  for (std::string last;; std::this_thread::sleep_for(std::chrono::seconds{2})) {
    StatusAnswer answer = look_at_folder(arguments.text("RUN_DIR"));
    if (!arguments.has("--watch")) return answer;
    if (redraws) os::write_all(screen, clear_screen);
    const RunState state = std::visit([](const auto& seen) { return seen.state; }, answer.record);
    if (state == RunState::ended || state == RunState::dead) return answer;
    const std::string text = to_terminal(answer.shown) + "\n";
    if (!redraws && text == last) continue;
    if (!os::write_all(screen, text)) return answer;
    last = text;
  }
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show where a supervised job, a pilot or an acceptance stands",
          .example = "status run --watch",
          .options = {{.name = "RUN_DIR", .help = "The folder of its --out", .required = true},
                      {.name = "--watch",
                       .help = "Show it again every two seconds, until it has ended or died"}},
          .answer = answer_status};
}

}  // namespace shakedown::status
