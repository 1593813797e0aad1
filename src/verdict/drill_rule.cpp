#include "verdict/drill_rule.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/units.h"

namespace shakedown::verdict {
namespace {

const std::string resume_for_drill = "Fix that, and go on with pilot --resume.";

std::string why_not_drilled(const Evidence& evidence, const std::string& placement) {
  const auto drill = std::ranges::find(evidence.drills, placement, &DrillResult::placement);
  if (drill != evidence.drills.end() && drill->why) return ": " + *drill->why;
  const auto skipped = std::ranges::find(evidence.skipped, "drill", &SkippedStage::stage);
  return skipped == evidence.skipped.end() ? "" : ": " + skipped->why;
}

std::string how_drill_fell_short(const DrillResult& drill, const Policy& policy) {
  if (drill.outcome == DrillOutcome::recovered && drill.total_s && policy.max_recovery_s) {
    return fmt::format("took {} to recover in the drill, and the policy allows {}",
                       format_duration(Seconds{*drill.total_s}),
                       format_duration(Seconds{*policy.max_recovery_s}));
  }
  return "failed the drill: " + drill.why.value_or("it did not recover");
}

void weigh_missing_drill(const Evidence& evidence, Findings& findings) {
  // A drill gets its host once it is allowed, which may be when the pilot is resumed.
  const bool asked_for =
      evidence.plan.drill || std::ranges::any_of(evidence.drills, [](const DrillResult& drill) {
        return drill.host.has_value();
      });
  if (evidence.gate || (!asked_for && !evidence.plan.policy.max_recovery_s)) return;
  const std::string why = why_not_drilled(evidence, candidate_name);
  findings.add(
      Effect::bars_accept,
      {ReasonCode::drill_not_run, fmt::format("{}, and the drill has not run{}.",
                                              asked_for ? "The recipe asks for a drill"
                                                        : "The policy limits the time to recover",
                                              why)},
      why.empty() ? "Go on with pilot --resume." : resume_for_drill);
}

}  // namespace

const DrillResult* finished_drill(const Evidence& evidence, const std::string& placement) {
  const auto drill = std::ranges::find(evidence.drills, placement, &DrillResult::placement);
  const bool finished = drill != evidence.drills.end() && drill->outcome != DrillOutcome::not_run;
  return finished ? &*drill : nullptr;
}

bool passes_drill(const DrillResult& drill, const Policy& policy) {
  return drill.outcome == DrillOutcome::recovered && drill.total_s &&
         *drill.total_s <= policy.max_recovery_s.value_or(*drill.total_s);
}

std::optional<std::string> next_side_to_drill(const Evidence& evidence) {
  const DrillResult* candidate = finished_drill(evidence, candidate_name);
  if (candidate == nullptr) return candidate_name;
  if (passes_drill(*candidate, evidence.plan.policy) || !evidence.plan.baseline ||
      finished_drill(evidence, baseline_name) != nullptr) {
    return std::nullopt;
  }
  return baseline_name;
}

void weigh_drills(const Evidence& evidence, Findings& findings) {
  const Policy& policy = evidence.plan.policy;
  for (const DrillResult& drill : evidence.drills) {
    for (const std::string& warning : drill.warnings) findings.warn(warning);
  }
  const DrillResult* candidate = finished_drill(evidence, candidate_name);
  if (candidate == nullptr) return weigh_missing_drill(evidence, findings);
  if (passes_drill(*candidate, policy)) return;

  const std::string text =
      fmt::format("The candidate {}.", how_drill_fell_short(*candidate, policy));
  const std::string output = candidate->output.value_or("the drill's output");
  const DrillResult* baseline = finished_drill(evidence, baseline_name);
  if (baseline == nullptr && evidence.plan.baseline) {
    findings.add(
        Effect::bars_accept,
        {ReasonCode::drill,
         fmt::format("{} The job itself may be at fault, as the baseline was not drilled{}.", text,
                     why_not_drilled(evidence, baseline_name))},
        resume_for_drill);
  } else if (baseline != nullptr && !passes_drill(*baseline, policy)) {
    findings.add(
        Effect::bars_any_verdict,
        {ReasonCode::drill, fmt::format("{} The job is at fault, since the baseline too {}.", text,
                                        how_drill_fell_short(*baseline, policy))},
        fmt::format("Read {}, fix how the job recovers, and start a new pilot.", output));
  } else {
    findings.add(
        Effect::failure_rejects,
        {ReasonCode::drill, text + (baseline != nullptr ? " The baseline passed it." : "")},
        fmt::format("Read {} for what held the recovery up.", output));
  }
}

}  // namespace shakedown::verdict
