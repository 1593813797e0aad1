#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "core/calendar.h"
#include "core/text.h"
#include "os/descriptor.h"
#include "records/run_directory.h"
#include "status/commands.h"
#include "status/stages.h"
#include "supervise/journal.h"

namespace shakedown::status {
namespace {

using supervise::RunState;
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
