
#include <fmt/format.h>

#include <array>

#include "core/text.h"
#include "report/sections/sections.h"
#include "report/wording.h"
#include "verdict/judge.h"

namespace shakedown::report {
namespace {

struct DrillPhase {
  const char* name;
  std::optional<double> DrillResult::*length_s;
  const char* until;
};
constexpr std::array<DrillPhase, 5> drill_phases = {
    {{"detect", &DrillResult::detect_s, "the failure is noticed"},
     {"teardown", &DrillResult::teardown_s, "every process of the job is gone"},
     {"replace", &DrillResult::replace_s, "the job is started with a spare"},
     {"restore", &DrillResult::restore_s, "its first step begins"},
     {"recover", &DrillResult::recover_s, "it finishes a new step at its former pace"}}};

std::string drill_fault_text(const DrillResult& drill) {
  const std::string host = drill.host.value_or(unknown);
  return drill.fault == "terminate" ? "the termination of " + host
                                    : fmt::format("a {} on {}", drill.fault, host);
}

std::string drill_replacement_text(const DrillResult& drill) {
  const std::string zone = "zone " + drill.required_zone.value_or(unknown);
  if (!drill.replacement) {
    return drill.replacement_in_zone == false ? "none: " + zone + " had no spare" : "none";
  }
  if (!drill.replacement_in_zone) return *drill.replacement;
  return *drill.replacement + (*drill.replacement_in_zone ? ", in " : ", NOT in ") + zone;
}

// A row for each phase, and a column for each drill.
Table drill_phase_table(const std::vector<const DrillResult*>& drills) {
  std::vector<DrillPhase> phases(drill_phases.begin(), drill_phases.end());
  if (std::ranges::any_of(drills, [](const auto* drill) { return drill->prepare_s.has_value(); })) {
    phases.insert(phases.begin() + 3,
                  {"(of that, preparation)", &DrillResult::prepare_s, "the spare is ready"});
  }
  phases.push_back({"total", &DrillResult::total_s, ""});
  Table table{{"phase"}, {}};
  for (const DrillResult* drill : drills) table.header.push_back(drill->placement);
  table.header.emplace_back("until");
  for (const DrillPhase& phase : phases) {
    std::vector<std::string>& row = table.rows.emplace_back(1, phase.name);
    for (const auto* drill : drills) row.push_back(duration_or_unknown(drill->*phase.length_s));
    row.emplace_back(phase.until);
  }
  return table;
}

Table drill_facts(const DrillResult& drill) {
  Table facts;
  if (drill.why) facts.rows.push_back({"Why", printable(*drill.why)});
  if (drill.last_step && drill.first_step_after) {
    facts.rows.push_back({"Steps", fmt::format("stopped after step {}, went on with step {}",
                                               *drill.last_step, *drill.first_step_after)});
    facts.rows.push_back(
        {"Step time", fmt::format("{} before, {} after", duration_or_unknown(drill.step_before_s),
                                  duration_or_unknown(drill.step_after_s))});
  }
  if (drill.job_log_gap_s) {
    facts.rows.push_back({"Job's log", "no step for " + duration_or_unknown(drill.job_log_gap_s)});
  }
  if (drill.recovered_by != "job" && drill.fault_at_s) {
    facts.rows.push_back({"Replacement", drill_replacement_text(drill)});
  }
  if (drill.resumes_at_another_world_size) {
    facts.rows.push_back({"World size", *drill.resumes_at_another_world_size
                                            ? "the job also resumes on fewer hosts"
                                            : "the job does NOT resume on fewer hosts"});
  }
  for (const DrillGap& gap : drill.not_measured) {
    const bool is_first = &gap == &drill.not_measured.front();
    facts.rows.push_back({is_first ? "Not measured" : "", printable(gap.what + ": " + gap.why)});
  }
  return facts;
}

PhaseChart::Row phases_of_drill(const DrillResult& drill) {
  PhaseChart::Row row{.label = drill.placement};
  for (std::size_t kind = 0; kind < drill_phases.size(); ++kind) {
    const DrillPhase& phase = drill_phases.at(kind);
    if (const std::optional<double> length_s = drill.*phase.length_s) {
      row.phases.push_back(
          {kind, *length_s, fmt::format("{}: {}", phase.name, duration_or_unknown(length_s))});
    }
  }
  for (const DrillStep& step : drill.steps) {
    // A long steady stretch before the fault would squeeze the phases.
    if (step.at_s < -drill.total_s.value_or(drill.step_before_s.value_or(0) * 20) / 4) continue;
    const bool is_repeat = step.at_s > 0 && drill.first_step_after && drill.last_step &&
                           step.step <= *drill.last_step &&
                           step.at_s > drill.detect_s.value_or(0) + drill.restore_s.value_or(0);
    row.ticks.push_back(
        {step.at_s, is_repeat,
         fmt::format("step {}: {}", step.step, duration_or_unknown(step.step_time_s))});
  }
  return row;
}

Plot drill_plot(const std::vector<const DrillResult*>& drills, const Policy& policy) {
  PhaseChart chart{.axis_label = "seconds after the fault"};
  for (const DrillPhase& phase : drill_phases) chart.names.emplace_back(phase.name);
  for (const DrillResult* drill : drills) chart.rows.push_back(phases_of_drill(*drill));
  const DrillResult& first = *drills.front();
  std::string remark = "from the fault to useful throughput";
  if (policy.max_recovery_s) {
    chart.limit_label = "at most " + duration_or_unknown(policy.max_recovery_s);
    remark += "; the policy allows " + chart.limit_label;
    if (*policy.max_recovery_s < 3 * first.total_s.value_or(0))
      chart.limit_s = policy.max_recovery_s;
  }
  const bool recovered = first.outcome == DrillOutcome::recovered;
  return {.title = "time to recover",
          .figure = recovered ? duration_or_unknown(first.total_s) : "failed",
          .remark = recovered ? remark : "",
          .caption = "Dots: the job's steps. Hollow ones were lost, and done again.",
          .chart = chart};
}

}  // namespace

std::vector<const DrillResult*> finished_drills(const Evidence& evidence) {
  std::vector<const DrillResult*> drills;
  for (const std::string& name : {candidate_name, baseline_name}) {
    if (const DrillResult* drill = verdict::finished_drill(evidence, name)) drills.push_back(drill);
  }
  return drills;
}

std::string drill_in_brief(const DrillResult& drill) {
  if (drill.outcome != DrillOutcome::recovered) {
    return drill.fault_at_s ? "did not recover from " + drill_fault_text(drill)
                            : "failed before the fault";
  }
  std::string text = fmt::format("recovered in {} from {}", duration_or_unknown(drill.total_s),
                                 drill_fault_text(drill));
  if (drill.lost_steps) {
    text += "; " + counted(static_cast<std::size_t>(*drill.lost_steps), "step") + " lost";
  }
  return text;
}

std::string drill_summary(const Evidence& evidence) {
  std::string text;
  for (const DrillResult* drill : finished_drills(evidence)) {
    text += fmt::format("The {} {}.\n\n{}\n", drill->placement, drill_in_brief(*drill),
                        to_terminal(drill_facts(*drill)));
  }
  text += to_terminal(drill_phase_table(finished_drills(evidence)));
  if (const auto notice = stand_in_notice(evidence.plan)) text += "\n" + *notice + "\n";
  return text;
}

Section drill_section(const Evidence& evidence, const Verdict& verdict) {
  const std::vector<const DrillResult*> drills = finished_drills(evidence);
  Section section{"Recovery drill"};
  if (drills.empty()) return section;
  if (drills.front()->fault_at_s) {
    section.add(drill_plot(drills, verdict.policy));
    section.add(drill_phase_table(drills));
  }
  for (const DrillResult* drill : drills) {
    section.add(Subheading{fmt::format("The {} {}", drill->placement, drill_in_brief(*drill))});
    section.add(drill_facts(*drill));
  }
  section.add(Paragraph{
      "The drill's own fault is an explained failure. It comes soon after a checkpoint; a real "
      "one loses half a checkpoint interval on average."});
  return section;
}

}  // namespace shakedown::report
