#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/distribution.h"
#include "core/units.h"
#include "verdict/drill_phases.h"
#include "verdict/judge.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

// Ranks may finish a step or two after one of them has died.
constexpr std::size_t most_lines_after_a_kill = 3;
constexpr std::size_t most_drill_steps_kept = 100;
// A shorter pause is a busy machine's, and no restart.
constexpr double shortest_restart_pause_s = 0.5;
// Once the first line has come after the fault, those of older steps may follow for this long.
constexpr double late_lines_s = 2;

double least_restart_pause_s(const std::vector<SeenStep>& before) {
  double least_s = shortest_restart_pause_s;
  for (std::size_t i = 1; i < before.size(); ++i)
    least_s = std::max(least_s, 2 * (before[i].at_s - before[i - 1].at_s));
  return least_s;
}

double step_time_percentile(std::span<const SeenStep> steps, unsigned percent) {
  std::vector<double> times(steps.size());
  std::ranges::transform(steps, times.begin(), &SeenStep::step_time_s);
  std::ranges::sort(times);
  return nearest_rank(times, percent);
}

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

void split_at_own_restart(DrillTimeline& timeline) {
  std::vector<SeenStep>& before = timeline.before;
  std::vector<SeenStep>& after = timeline.after;
  if (before.empty()) return;
  const double least_pause_s = least_restart_pause_s(before);
  std::size_t restart = 0;
  double its_pause_s = 0;
  bool goes_back = false;
  for (std::size_t i = 0; i < after.size() && !goes_back; ++i) {
    const SeenStep& previous = i == 0 ? before.back() : after[i - 1];
    goes_back = after[i].step <= previous.step;
    const double pause_s = after[i].at_s - std::max(previous.at_s, timeline.landed_s);
    // The wait for late lines is ours, and the job's own pause follows it. A far shorter one is
    // the restarted job's hiccup.
    const bool outweighs = previous.at_s <= after.front().at_s + late_lines_s
                               ? pause_s > its_pause_s / 4
                               : pause_s > its_pause_s && i < restart + most_lines_after_a_kill;
    if (!goes_back && (!outweighs || pause_s <= least_pause_s)) continue;
    restart = i;
    its_pause_s = std::max(its_pause_s, pause_s);
  }
  for (SeenStep step : std::span{after}.first(restart)) {
    const double due_s = before.back().at_s + step.step_time_s * static_cast<double>(step.steps);
    if (!goes_back) step.at_s = std::min(step.at_s, due_s);
    before.push_back(step);
  }
  after.erase(after.begin(), after.begin() + static_cast<std::ptrdiff_t>(restart));
}

bool shows_a_restart(const DrillTimeline& timeline) {
  if (timeline.before.empty() || timeline.after.empty()) return false;
  const SeenStep& last = timeline.before.back();
  const SeenStep& first = timeline.after.front();
  if (first.step <= last.step) return true;
  const double pause_s = first.at_s - std::max(last.at_s, timeline.landed_s);
  // A pause alone may be ours, until the steps have gone on for longer than late ones could.
  return pause_s > least_restart_pause_s(timeline.before) &&
         timeline.after.back().at_s - first.at_s > late_lines_s;
}

std::optional<std::size_t> first_useful_step(const DrillTimeline& timeline,
                                             const UsefulRule& rule) {
  if (timeline.before.empty()) return std::nullopt;
  // A job whose steps vary is not held to more than it did before.
  const double slowest_s = std::max(step_time_percentile(timeline.before, 50) / rule.share,
                                    step_time_percentile(timeline.before, 75));
  const std::span after{timeline.after};
  const auto window = static_cast<std::size_t>(rule.steady_steps);
  for (std::size_t i = 0; i + window <= after.size(); ++i) {
    if (after[i].step > timeline.before.back().step && after[i].step_time_s <= slowest_s &&
        step_time_percentile(after.subspan(i, window), 50) <= slowest_s) {
      return i;
    }
  }
  return std::nullopt;
}

void time_phases(const DrillTimeline& timeline, const UsefulRule& rule, DrillResult& result) {
  double reached_s = 0;
  const auto phase_until = [&](const std::optional<double>& end_s) -> std::optional<double> {
    if (!end_s) return std::nullopt;
    const double start_s = std::exchange(reached_s, std::max(reached_s, *end_s));
    return reached_s - start_s;
  };
  result.detect_s = phase_until(timeline.detected_s);
  result.teardown_s = phase_until(timeline.torn_down_s);
  result.replace_s = phase_until(timeline.replaced_s);
  const auto keep = [&](std::span<const SeenStep> steps) {
    for (const SeenStep& one : steps) result.steps.push_back({one.at_s, one.step, one.step_time_s});
  };
  keep(std::span{timeline.before}.last(std::min(timeline.before.size(), most_drill_steps_kept)));
  keep(std::span{timeline.after}.first(std::min(timeline.after.size(), most_drill_steps_kept)));
  if (timeline.before.empty()) return;
  result.last_step = timeline.before.back().step;
  result.step_before_s = step_time_percentile(timeline.before, 50);
  if (timeline.after.empty()) return;

  const SeenStep& last = timeline.before.back();
  const SeenStep& first = timeline.after.front();
  result.first_step_after = first.step - first.steps + 1;
  result.lost_steps = std::max<std::int64_t>(0, last.step - (first.step - first.steps));
  if (last.timestamp_s && first.timestamp_s && *first.timestamp_s > *last.timestamp_s) {
    result.job_log_gap_s = *first.timestamp_s - *last.timestamp_s;
  }
  result.restore_s = phase_until(first.at_s - first.step_time_s * static_cast<double>(first.steps));
  const std::optional<std::size_t> useful = first_useful_step(timeline, rule);
  result.step_after_s =
      step_time_percentile(std::span{timeline.after}.subspan(useful.value_or(0)), 50);
  if (!useful) return;
  result.recover_s = phase_until(timeline.after[*useful].at_s);
  result.total_s = reached_s;
}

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
