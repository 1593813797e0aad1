#include "models/interruptions.h"

#include <algorithm>

namespace shakedown::models {

std::optional<MeasuredRestart> drilled_restart(const Evidence& evidence) {
  std::optional<MeasuredRestart> restart;
  for (const DrillResult& drill : evidence.drills) {
    if (drill.placement != candidate_name) continue;
    restart.reset();
    if (drill.outcome != DrillOutcome::recovered || !drill.total_s) continue;
    restart = {*drill.total_s - drill.recover_s.value_or(0) - drill.prepare_s.value_or(0),
               drill.prepare_s, drill.resumed_from_checkpoint == true};
  }
  return restart;
}

SupervisedFailures failures_in(const JournalEvents& journal) {
  SupervisedFailures seen;
  bool runs = false;
  double counted_until_s = 0;
  for (const JournalEvent& event : journal) {
    // Nobody watched between one supervisor's last word and the next one's first.
    if (event.event == EventKind::began) runs = false;
    if (runs) seen.host_s += seen.hosts * std::max(0.0, event.at_s - counted_until_s);
    counted_until_s = event.at_s;
    if (event.event == EventKind::started) {
      runs = true;
      seen.hosts = static_cast<int>(event.hosts.size());
    } else if (event.event == EventKind::stopped) {
      runs = false;
      if (event.is_failure()) ++seen.failures;
    }
  }
  return seen;
}

}  // namespace shakedown::models
