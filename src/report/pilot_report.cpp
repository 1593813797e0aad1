#include "report/pilot_report.h"

#include "models/choices.h"
#include "report/sections/sections.h"
#include "report/wording.h"

namespace shakedown::report {
namespace {

Document pilot_document(const Evidence& evidence, const Verdict& verdict) {
  Document document{.title = "shakedown report",
                    .outcome = outcome_name(verdict.verdict),
                    .headline = headline(evidence, verdict),
                    .notice = stand_in_notice(evidence.plan)};
  if (const auto hosts = host_notice(verdict)) {
    document.notice = *hosts + (document.notice ? " " + *document.notice : "");
  }
  document.sections = {
      decision_section(evidence, verdict),
      cost_section(models::pilot_cost(evidence, verdict)),
      cause_section(verdict::find_cause(evidence, verdict)),
      host_gate_section(evidence),
      transport_section(evidence, verdict::price_of_transport(evidence)),
      network_section(evidence),
      collectives_section(evidence, collectives::compare_curves(evidence.sweeps)),
      storage_section(evidence, storage::storage_effects_by_side(evidence)),
      step_times_section(evidence, verdict),
      runs_section(verdict),
      job_profile_section(evidence),
      comparability_section(evidence, verdict),
      timeline_section(evidence, monitor::timeline_of(evidence)),
      drill_section(evidence, verdict),
      imported_section(evidence),
      rank_map_section(evidence),
      warnings_section(evidence, verdict),
      not_measured_section(evidence, verdict),
      limits_section(evidence),
      recipe_section(evidence),
  };
  std::erase_if(document.sections, [](const Section& section) { return section.blocks.empty(); });
  return document;
}

}  // namespace

std::string html_report(const Evidence& evidence, const Verdict& verdict) {
  return to_html(pilot_document(evidence, verdict));
}

std::string markdown_report(const Evidence& evidence, const Verdict& verdict) {
  return to_markdown(pilot_document(evidence, verdict));
}

}  // namespace shakedown::report
