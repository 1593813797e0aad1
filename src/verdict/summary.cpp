#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

// A few merged lines leave the tail in sight; more than the tail's own share can hide it.
constexpr double most_averaged_share = 0.05;

std::optional<Distribution> step_times_of(const Stretch& stretch) {
  std::vector<double> times_s;
  double steps = 0;
  double averaged = 0;
  for (const StepRecord& record : stretch.records()) {
    times_s.push_back(record.step_time_s);
    steps += static_cast<double>(record.steps);
    if (record.steps > 1) averaged += static_cast<double>(record.steps);
  }
  std::optional<Distribution> times = distribution_of(std::move(times_s));
  if (times && averaged > most_averaged_share * steps) times->p95 = times->p99 = std::nullopt;
  return times;
}

RunSummary summary_without_rates(const Stretch& stretch, const Policy& policy) {
  RunSummary run{.source = stretch.name,
                 .records = stretch.records().size(),
                 .warmup_records = stretch.warmup,
                 .step_time_s = step_times_of(stretch)};
  const StepLog& log = stretch.run->log;
  for (std::size_t index = stretch.first ? 0 : stretch.begin; index < stretch.end; ++index) {
    run.failed_steps += log.records[index].failed;
    run.skipped_steps += log.records[index].skipped;
    run.retried_steps += log.records[index].retried;
  }
  if (stretch.first) run.skipped_steps += log.skipped_outside_records;
  run.failures = stretch.failures;
  if (run.failures.empty()) return run;
  const auto explained = policy.explanations.find(run_key(*stretch.run));
  if (explained != policy.explanations.end() && !trim(explained->second).empty()) {
    run.explanation = explained->second;
  }
  return run;
}

std::optional<double> work_rate(const std::optional<double>& work, double time_s) {
  if (!work || !std::isnormal(*work / time_s) || *work / time_s < 0) return std::nullopt;
  return *work / time_s;
}

// Each run's throughput starts as steps a second, and becomes the finest unit that all runs have.
WorkUnit settle_work_unit(SideSummary& all, Findings& findings) {
  WorkUnit unit = WorkUnit::steps;
  std::optional<WorkUnit> partly_known;
  for (const auto& [finer, rate] : {std::pair{WorkUnit::tokens, &RunSummary::tokens_per_s},
                                    std::pair{WorkUnit::samples, &RunSummary::samples_per_s}}) {
    const std::size_t known = rates_of(all, rate).size();
    if (known > 0 && known == rates_of(all).size()) {
      for (RunSummary& run : all.runs) run.throughput_per_s = run.*rate;
      unit = finer;
      break;
    }
    if (known > 0 && !partly_known) partly_known = finer;
  }
  if (partly_known) {
    findings.warn(fmt::format(
        "Only some runs count their {}, so throughput is in {} a second. That is fair only if "
        "{} hold the same work in every run.",
        name_of(*partly_known), name_of(unit), name_of(unit)));
  }
  return unit;
}

void total_side(SideSummary& side) {
  std::vector<double> medians_s;
  for (const RunSummary& run : side.runs) {
    side.failed_steps += run.failed_steps;
    side.retried_steps += run.retried_steps;
    if (run.step_time_s) medians_s.push_back(run.step_time_s->median);
  }
  side.throughput_per_s = median_of(rates_of(side));
  side.median_step_s = median_of(medians_s);
  side.p95_step_s = median_of(p95_steps_of(side));
}

}  // namespace

void summarise_runs(const std::vector<Stretch>& stretches, Verdict& verdict, Findings& findings) {
  std::vector<Timing> timings(stretches.size());
  std::ranges::transform(stretches, timings.begin(), timing_of);
  const bool by_wall_time = choose_wall_time(stretches, timings, verdict.policy, findings);
  // Inferred tokens include padding and logged ones may not, so the two are never mixed.
  const bool infer_tokens = std::ranges::none_of(stretches, [](const Stretch& stretch) {
    return !stretch.empty() && stretch.records().front().tokens;
  });

  SideSummary all;
  for (std::size_t index = 0; index < stretches.size(); ++index) {
    const Timing& timing = timings[index];
    const double time_s = by_wall_time ? timing.wall_s.value_or(0) : timing.step_times_s;
    const Work work = useful_work(stretches[index], by_wall_time, infer_tokens);
    RunSummary& run =
        all.runs.emplace_back(summary_without_rates(stretches[index], verdict.policy));
    run.time_basis = by_wall_time ? TimeBasis::wall : TimeBasis::step_times;
    run.throughput_per_s = work_rate(work.steps, time_s);
    run.samples_per_s = work_rate(work.samples, time_s);
    run.tokens_per_s = work_rate(work.tokens, time_s);
  }
  verdict.work_unit = settle_work_unit(all, findings);

  for (std::size_t index = 0; index < stretches.size(); ++index) {
    const bool is_baseline = stretches[index].is_baseline();
    SideSummary& side = is_baseline && verdict.baseline ? *verdict.baseline : verdict.candidate;
    side.runs.push_back(std::move(all.runs[index]));
  }
  if (verdict.baseline) total_side(*verdict.baseline);
  total_side(verdict.candidate);
}

std::vector<const RunSummary*> all_runs(const Verdict& verdict) {
  std::vector<const RunSummary*> runs;
  if (verdict.baseline) {
    for (const RunSummary& run : verdict.baseline->runs) runs.push_back(&run);
  }
  for (const RunSummary& run : verdict.candidate.runs) runs.push_back(&run);
  return runs;
}

std::vector<double> rates_of(const SideSummary& side, std::optional<double> RunSummary::*rate) {
  std::vector<double> rates;
  for (const RunSummary& run : side.runs) {
    if (const std::optional<double>& known = run.*rate) rates.push_back(*known);
  }
  return rates;
}

std::vector<double> p95_steps_of(const SideSummary& side) {
  std::vector<double> steps_s;
  for (const RunSummary& run : side.runs) {
    if (!run.throughput_per_s) continue;
    const double p95_s = run.step_time_s ? run.step_time_s->p95.value_or(0) : 0;
    if (p95_s <= 0) return {};
    steps_s.push_back(p95_s);
  }
  return steps_s;
}

}  // namespace shakedown::verdict
