#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/distribution.h"
#include "records/policy.h"
#include "records/step_log.h"

namespace shakedown {

SHAKEDOWN_ENUM(Outcome, inconclusive, accept, reject)

SHAKEDOWN_ENUM(ReasonCode, throughput, p95, failures, too_few_repetitions, too_few_steps, too_noisy,
               not_comparable, no_target, work_unknown, gate, drill, drill_not_run, unfinished,
               unhealthy_baseline, suspect_host, wrong_sums, link_unused)
SHAKEDOWN_ENUM(WorkUnit, steps, samples, tokens)
SHAKEDOWN_ENUM(TimeBasis, step_times, wall)

struct Reason {
  ReasonCode code = ReasonCode::throughput;
  std::string text;
};
SHAKEDOWN_FIELDS(Reason, code, text)

// One run after its warm-up.
struct RunSummary {
  std::string source;
  std::size_t records = 0;
  std::size_t warmup_records = 0;
  // Useful work a second, in the verdict's work_unit.
  std::optional<double> throughput_per_s;
  std::optional<double> tokens_per_s;
  std::optional<double> samples_per_s;
  TimeBasis time_basis = TimeBasis::step_times;
  std::optional<Distribution> step_time_s;
  std::int64_t failed_steps = 0;
  std::int64_t skipped_steps = 0;
  std::int64_t retried_steps = 0;
  std::vector<Failure> failures;
  // The user's explanation of those failures, to be quoted.
  std::optional<std::string> explanation;
};
SHAKEDOWN_FIELDS(RunSummary, source, records, warmup_records, throughput_per_s, tokens_per_s,
                 samples_per_s, time_basis, step_time_s, failed_steps, skipped_steps, retried_steps,
                 failures, explanation)

// One placement: medians over its runs, and sums of their counts.
struct SideSummary {
  std::optional<double> throughput_per_s;
  std::optional<double> median_step_s;
  std::optional<double> p95_step_s;
  std::int64_t failed_steps = 0;
  std::int64_t retried_steps = 0;
  std::vector<RunSummary> runs;
};
SHAKEDOWN_FIELDS(SideSummary, throughput_per_s, median_step_s, p95_step_s, failed_steps,
                 retried_steps, runs)

// A setting that is not the same in every run.
struct Difference {
  std::string setting;
  std::string baseline;
  std::string candidate;
  // Allowed by name, or a variable that only concerns communication, so it blocks nothing.
  bool allowed = false;
};
SHAKEDOWN_FIELDS(Difference, setting, baseline, candidate, allowed)

// The size of the candidate placement. The verdict says nothing about a larger one.
struct MeasuredSize {
  std::optional<std::int64_t> hosts;
  std::optional<std::int64_t> accelerators;
};
SHAKEDOWN_FIELDS(MeasuredSize, hosts, accelerators)

struct Verdict {
  Outcome verdict = Outcome::inconclusive;
  Outcome plain_verdict = Outcome::inconclusive;
  std::optional<Estimate> throughput_ratio;
  std::optional<Estimate> p95_ratio;
  // The candidate's own rates, for an absolute target.
  std::optional<Estimate> tokens_per_s;
  std::optional<Estimate> samples_per_s;
  // Of each bound.
  double confidence = 0.95;
  std::vector<Reason> reasons;
  // What would decide an inconclusive verdict, or lift a rejection for a failure.
  std::optional<std::string> next_step;
  std::vector<std::string> differs;
  std::vector<Difference> differences;
  std::vector<std::string> unchecked;
  // Which records were compared, and which were dropped.
  std::optional<std::string> window;
  // A failure that comes less often than once in this time could have spared the candidate's runs.
  // Unknown where one of them failed.
  std::optional<Seconds> missed_failure_interval;
  WorkUnit work_unit = WorkUnit::steps;
  MeasuredSize measured_at;
  std::optional<SideSummary> baseline;
  SideSummary candidate;
  Policy policy;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(Verdict, verdict, plain_verdict, throughput_ratio, p95_ratio, tokens_per_s,
                 samples_per_s, confidence, reasons, next_step, differs, differences, unchecked,
                 window, missed_failure_interval, work_unit, measured_at, baseline, candidate,
                 policy, warnings)

}  // namespace shakedown
