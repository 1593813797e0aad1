#include "supervise/text.h"

#include <fmt/format.h>

#include "core/calendar.h"
#include "core/text.h"
#include "core/units.h"
#include "document/table.h"

namespace shakedown::supervise {
namespace {

std::string phase_cell(std::optional<double> seconds) {
  return seconds ? format_duration(Seconds{*seconds}) : unknown;
}

Table interruptions_table(const std::vector<Recovery>& recoveries) {
  Table table{{"when", "cause", "blame", "detect", "teardown", "replace", "restore", "steps lost"}};
  for (const Recovery& recovery : recoveries) {
    const std::string hosts = recovery.hosts.empty() || recovery.blame == name_of(Blame::job)
                                  ? ""
                                  : " " + list_briefly(recovery.hosts, 3);
    table.rows.push_back({format_utc(recovery.at_s), recovery.cause,
                          recovery.blame.value_or(name_of(Blame::nobody)) + hosts,
                          phase_cell(recovery.detect_s), phase_cell(recovery.teardown_s),
                          phase_cell(recovery.replace_s), phase_cell(recovery.restore_s),
                          recovery.lost_steps ? std::to_string(*recovery.lost_steps) : unknown});
  }
  return table;
}

}  // namespace

std::string supervision_text(const Status& status, const std::vector<Recovery>& recoveries) {
  const TimeAccount& time = status.time;
  std::string text =
      fmt::format("{} after {} and {}; goodput {}\n", status.outcome.value_or(status.state),
                  format_duration(Seconds{time.wall_s}),
                  counted(static_cast<std::size_t>(status.restarts), "restart"),
                  status.goodput ? fmt::format("{:.1f}%", 100 * *status.goodput) : unknown);
  for (const std::string& what : status.unchecked) text += "not checked: " + what + "\n";
  if (!status.cordoned.empty()) text += "cordoned: " + join(status.cordoned, ", ") + "\n";
  if (!status.benched.empty())
    text += "set aside on suspicion: " + join(status.benched, ", ") + "\n";
  text += "\n" + to_terminal({{"useful", "checkpoints", "detection", "restarts", "lost work"},
                              {{phase_cell(time.useful_s), phase_cell(time.checkpoint_s),
                                phase_cell(time.detection_s), phase_cell(time.restart_s),
                                phase_cell(time.lost_work_s)}}});
  if (!recoveries.empty()) text += "\n" + to_terminal(interruptions_table(recoveries));
  return text;
}

}  // namespace shakedown::supervise
