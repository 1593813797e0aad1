#include "verdict/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/text.h"
#include "job/laps.h"
#include "job/warmup.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

Outcome outcome_of(const Findings& findings, Effect Finding::*effect) {
  Effect strongest = Effect::none;
  for (const Finding& finding : findings.all) strongest = std::max(strongest, finding.*effect);
  if (strongest <= Effect::is_told) return Outcome::accept;
  const bool rejects =
      strongest == Effect::threshold_rejects || strongest == Effect::failure_rejects;
  return rejects ? Outcome::reject : Outcome::inconclusive;
}

// Tells the strongest findings first.
void conclude(Findings findings, Verdict& verdict) {
  const auto effect =
      verdict.policy.rule == JudgingRule::plain ? &Finding::plain_effect : &Finding::effect;
  verdict.verdict = outcome_of(findings, effect);
  verdict.plain_verdict = outcome_of(findings, &Finding::plain_effect);
  verdict.warnings = std::move(findings.warnings);
  std::ranges::stable_sort(findings.all, std::greater(), effect);

  std::vector<std::string> next_steps;
  for (const Finding& finding : findings.all) {
    if (finding.*effect == Effect::none) continue;
    verdict.reasons.push_back(finding.reason);
    // Only what stands in the way now: more runs fix nothing while the runs are not comparable.
    const bool in_the_way = finding.*effect == findings.all.front().*effect ||
                            finding.reason.code == ReasonCode::too_few_steps;
    const bool stopped =
        verdict.reasons.front().code == ReasonCode::gate && verdict.reasons.size() > 1;
    if (in_the_way && !stopped && !finding.next_step.empty() &&
        std::ranges::find(next_steps, finding.next_step) == next_steps.end()) {
      next_steps.push_back(finding.next_step);
    }
  }
  const bool can_be_explained =
      !findings.all.empty() && findings.all.front().*effect == Effect::failure_rejects;
  if (verdict.verdict == Outcome::inconclusive || can_be_explained)
    verdict.next_step = join(next_steps, " ");
}

MeasuredSize measured_size(const Placement& candidate, const std::vector<Stretch>& stretches) {
  MeasuredSize size;
  if (!candidate.hosts.empty()) {
    size.hosts = std::ssize(candidate.hosts);
    if (candidate.ranks_known) size.accelerators = total_slots(candidate.hosts);
  }
  // A command that starts its own ranks may use more than the hosts' slots; its log knows.
  std::optional<double> world;
  for (const Stretch& stretch : stretches) {
    std::optional<double> seen = numeric_setting(stretch, setting::world_size);
    if (!seen && !stretch.run->ranks.empty()) seen = static_cast<double>(stretch.run->ranks.size());
    if (stretch.is_baseline() || !seen) continue;
    if (world && *world != *seen) return size;
    world = seen;
  }
  if (world) size.accelerators = std::llround(*world);
  return size;
}

// The rule of three: had failures come more often, 95% of such trials would have met one.
std::optional<Seconds> missed_failure_interval(const std::vector<Stretch>& runs) {
  double stepped_s = 0;
  for (const Stretch& run : runs) {
    if (run.is_baseline()) continue;
    if (!run.failures.empty()) return std::nullopt;
    const StepLog& log = run.run->log;
    stepped_s += job::lap_over(log.records, 0, log.records.size(), true).time_s;
  }
  return std::isnormal(stepped_s) ? std::optional(Seconds{stepped_s / 3}) : std::nullopt;
}

void warn_of_slow_starts(const std::vector<Stretch>& runs, Findings& findings) {
  for (const Stretch& run : runs) {
    const std::size_t own = job::own_warmup(run.run->log);
    if (own <= run.warmup) continue;
    findings.warn(fmt::format(
        "{} is slow for its first {} records, far longer than a warm-up that the baseline shares, "
        "so that counts against it. If it is warm-up, pass --warmup {}.",
        run.name, own, own));
    return;
  }
}

}  // namespace

Verdict judge(const Evidence& evidence) {
  const PilotPlan& plan = evidence.plan;
  const std::vector<Stretch> runs = compared_runs(evidence);
  const std::vector<Stretch> stretches = repetitions_in(runs, plan.policy);
  Verdict verdict{.window = describe_windows(runs, plan.finds_warmup),
                  .missed_failure_interval = missed_failure_interval(runs),
                  .measured_at = measured_size(plan.candidate, stretches),
                  .policy = plan.policy};
  if (plan.baseline) verdict.baseline.emplace();

  Findings findings;
  if (const std::optional<Gate>& gate = evidence.gate) {
    findings.add(Effect::bars_any_verdict,
                 {ReasonCode::gate,
                  fmt::format("The pilot stopped at the {} stage: {}", gate->stage, gate->cause)},
                 gate->next_step);
  }
  for (const JobRun& run : evidence.runs) {
    for (const std::string& warning : run.log.warnings) findings.warn(warning);
  }
  if (plan.finds_warmup) warn_of_slow_starts(runs, findings);
  if (plan.policy.windows > 1) {
    findings.warn(
        "Windows of one run share its hosts, its network paths and its hour. They cannot show how "
        "much runs vary from launch to launch, so the bounds are narrower than separate runs "
        "would give.");
  }
  summarise_runs(stretches, verdict, findings);
  const Look look = look_at(plan.looks, verdict);
  verdict.confidence = look.confidence;
  weigh_hosts(evidence, verdict, findings);
  weigh_unknown_ends(runs, verdict, findings);
  guard_comparability(plan, runs, verdict, findings);
  weigh_failures(stretches, verdict, findings);
  if (evidence.runs.empty() && !evidence.imported.empty()) {
    findings.add(Effect::bars_any_verdict,
                 {ReasonCode::too_few_repetitions,
                  "There is no step log. The layers below a job can explain a verdict, but only "
                  "the job can decide."},
                 "Add the logs of the job's runs to each side, or run a pilot.");
  } else {
    check_sufficiency(look, verdict, findings);
  }
  apply_thresholds(look, verdict, findings);
  guard_windows(runs, verdict, findings);
  if (verdict.throughput_ratio && !verdict.p95_ratio)
    verdict.unchecked.emplace_back(unchecked::p95);
  weigh_drills(evidence, findings);
  conclude(std::move(findings), verdict);
  return verdict;
}

bool more_runs_could_decide(const Verdict& verdict) {
  using enum ReasonCode;
  bool could_decide = false;
  for (const auto& [code, text] : verdict.reasons) {
    // Neither the drill, which comes later, nor a suspect is a reason for more runs, or for fewer.
    if (code == drill || code == drill_not_run || code == suspect_host) continue;
    could_decide =
        code == too_noisy || code == too_few_repetitions || code == throughput || code == p95;
    if (!could_decide) break;
  }
  return could_decide && verdict.verdict == Outcome::inconclusive;
}

std::optional<TransportPrice> price_of_transport(const Evidence& evidence) {
  const std::optional<JobRun>& control = evidence.socket_control;
  if (!control || !control->log.failures.empty()) return std::nullopt;
  const std::optional<TransportProof>& proof = control->transport;
  if (proof && proof->state != "unknown" && (proof->state == "fail" || !proof->declared_tcp))
    return std::nullopt;
  Evidence trial{.plan = evidence.plan};
  for (const JobRun& run : evidence.runs) {
    if (run.placement == baseline_name) trial.runs.push_back(run);
  }
  trial.runs.push_back(*control);
  trial.runs.back().placement = candidate_name;
  const std::optional<Estimate> whole = judge(evidence).throughput_ratio;
  const std::optional<Estimate> on_sockets = judge(trial).throughput_ratio;
  if (!whole || !on_sockets) return std::nullopt;
  return TransportPrice{on_sockets->value, whole->value / on_sockets->value};
}

}  // namespace shakedown::verdict
