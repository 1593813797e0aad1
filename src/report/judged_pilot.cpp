#include "report/judged_pilot.h"

#include "models/choices.h"
#include "verdict/drill_rule.h"
#include "verdict/judge.h"

namespace shakedown::report {

JudgedPilot judge_pilot(const Evidence& evidence) {
  const auto drill_of = [&](const std::string& placement) {
    const DrillResult* drill = verdict::finished_drill(evidence, placement);
    return drill != nullptr ? std::optional(*drill) : std::nullopt;
  };
  JudgedPilot judged{.verdict = verdict::judge(evidence),
                     .curves = collectives::compare_curves(evidence.sweeps),
                     .timeline = monitor::timeline_of(evidence),
                     .profiles = evidence.profiles,
                     .imported = evidence.imported,
                     .preflight = evidence.preflight,
                     .drill = drill_of(candidate_name),
                     .baseline_drill = drill_of(baseline_name)};
  judged.cause = verdict::find_cause(evidence, judged.verdict);
  for (const JobRun& run : evidence.runs) {
    if (!run.transport) continue;
    judged.transport.push_back(
        {run.placement, run.repetition, run.transport->state, run.transport->finding});
  }
  judged.cost_sheet = models::pilot_cost(evidence, judged.verdict);
  if (const std::optional<models::Worksheet>& sheet = judged.cost_sheet) {
    std::vector<std::string>& notes = judged.cost.emplace(models::record_of(*sheet)).notes;
    notes.insert(notes.end(), sheet->warnings.begin(), sheet->warnings.end());
  }
  return judged;
}

}  // namespace shakedown::report
