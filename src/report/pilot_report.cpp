#include "report/pilot_report.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "os/progress.h"
#include "report/sections/sections.h"
#include "report/wording.h"
#include "stages/all/table.h"
#include "stages/monitor/stage.h"
#include "stages/transport/stage.h"
#include "verdict/transport_price.h"

namespace shakedown::report {
namespace {

std::string transport_price_text(const std::optional<verdict::TransportPrice>& price) {
  if (!price) return "The control on sockets gives no price: it failed, or did not run on TCP.";
  return fmt::format(
      "On sockets the baseline's hosts kept {:.1f}% of their throughput: the price of the "
      "transport. The candidate kept {:.1f}% of that: the price of the distance. The control is "
      "one run, so these figures have no bounds, and it does not count for the verdict.",
      100 * price->of_transport, 100 * price->of_distance);
}

}  // namespace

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
  document.sections = {
      decision_section(evidence, verdict),
      cost_section(judged.cost_sheet),
      cause_section(judged.cause),
  };
  std::vector<Section> of_stages = stages::sections_of(evidence);
  if (evidence.socket_control) {
    std::ranges::find(of_stages, transport::section_title, &Section::title)
        ->add(Paragraph{transport_price_text(verdict::price_of_transport(evidence))});
  }
  document.sections.insert(document.sections.end(), of_stages.begin(), of_stages.end());
  document.sections.insert(document.sections.end(),
                           {
                               step_times_section(evidence, verdict),
                               runs_section(verdict),
                               job_profile_section(evidence),
                               comparability_section(evidence, verdict),
                               monitor::timeline_section(evidence, judged.timeline),
                               drill_section(evidence, verdict),
                               imported_section(evidence),
                               rank_map_section(evidence),
                               warnings_section(evidence, verdict),
                               not_measured_section(evidence, verdict),
                               limits_section(evidence),
                               recipe_section(evidence),
                           });
  std::erase_if(document.sections, [](const Section& section) { return section.blocks.empty(); });
  return document;
}

Answer<JudgedPilot> pilot_answer(const Evidence& evidence, const JudgedPilot& judged) {
  Answer<JudgedPilot> answer{
      judged, terminal_summary(evidence, judged, os::progress::wants_colour(STDOUT_FILENO)),
      evidence.plan.warnings};
  for (const std::string& warning : judged.verdict.warnings) {
    if (std::ranges::count(answer.warnings, warning) == 0) answer.warnings.push_back(warning);
  }
  if (!evidence.imported.empty() && judged.curves.empty() && evidence.sweeps.size() > 1) {
    answer.warnings.emplace_back(
        "the curves were not compared: they share no tool, collective, size and number of ranks");
  }
  if (judged.verdict.verdict == Outcome::reject) answer.exit = ExitCode::rejected;
  if (judged.verdict.verdict == Outcome::inconclusive) answer.exit = ExitCode::inconclusive;
  return answer;
}

}  // namespace shakedown::report
