#include "report/pilot_report.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "models/choices.h"
#include "os/progress.h"
#include "report/sections/sections.h"
#include "report/wording.h"
#include "stages/all/table.h"
#include "stages/monitor/stage.h"
#include "stages/transport/stage.h"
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

Document pilot_document(const Evidence& evidence, const JudgedPilot& judged) {
  const Verdict& verdict = judged.verdict;
  Document document{.title = "shakedown report",
                    .outcome = name_of(verdict.verdict),
                    .tone = tone_of(verdict.verdict),
                    .headline = headline(evidence, verdict),
                    .notice = stand_in_notice(evidence.plan)};
  if (const auto hosts = host_notice(verdict)) {
    document.notice = *hosts + (document.notice ? " " + *document.notice : "");
  }
  std::vector<Section>& sections = document.sections;
  sections = stages::sections_of(evidence);
  if (evidence.socket_control) {
    std::string text = "The control on sockets gives no price: it failed, or did not run on TCP.";
    if (const auto price = verdict::price_of_transport(evidence)) {
      text = fmt::format(
          "On sockets the baseline's hosts kept {:.1f}% of their throughput: the price of the "
          "transport. The candidate kept {:.1f}% of that: the price of the distance. The control "
          "is one run, so these figures have no bounds, and it does not count for the verdict.",
          100 * price->of_transport, 100 * price->of_distance);
    }
    std::ranges::find(sections, transport::section_title, &Section::title)->add(Paragraph{text});
  }
  sections.insert(sections.begin(), {decision_section(evidence, verdict),
                                     cost_section(judged.cost_sheet), cause_section(judged.cause)});
  sections.insert(
      sections.end(),
      {step_times_section(evidence, verdict), runs_section(verdict), job_profile_section(evidence),
       comparability_section(evidence, verdict),
       monitor::timeline_section(evidence, judged.timeline), drill_section(evidence, verdict),
       imported_section(evidence), rank_map_section(evidence), warnings_section(evidence, verdict),
       not_measured_section(evidence, verdict), limits_section(evidence),
       recipe_section(evidence)});
  std::erase_if(sections, [](const Section& section) { return section.blocks.empty(); });
  return document;
}

Answer<JudgedPilot> pilot_answer(const Evidence& evidence, const JudgedPilot& judged) {
  Answer<JudgedPilot> answer{
      judged, terminal_summary(evidence, judged, os::progress::wants_colour(STDOUT_FILENO)),
      evidence.plan.warnings, exit_code_of(judged.verdict.verdict)};
  for (const std::string& warning : judged.verdict.warnings) {
    if (std::ranges::count(answer.warnings, warning) == 0) answer.warnings.push_back(warning);
  }
  if (!evidence.imported.empty() && judged.curves.empty() && evidence.sweeps.size() > 1) {
    answer.warnings.emplace_back(
        "the curves were not compared: they share no tool, collective, size and number of ranks");
  }
  return answer;
}

}  // namespace shakedown::report
