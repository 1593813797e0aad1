#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "records/evidence.h"
#include "records/verdict.h"

namespace shakedown::test {

inline StepLog steady_log(double step_s, int steps = 40) {
  StepLog log;
  for (int step = 1; step <= steps; ++step) {
    log.records.push_back({.step = step, .step_time_s = step_s});
  }
  return log;
}

// Stamps each record's end, with a pause before every tenth.
inline void add_clock(StepLog& log, double pause_s = 0) {
  double now_s = 1000.25;
  for (StepRecord& record : log.records) {
    now_s += record.step_time_s * static_cast<double>(record.steps);
    if (record.step % 10 == 0) now_s += pause_s;
    record.timestamp_s = now_s;
  }
}

inline void add_run(Evidence& evidence, const std::string& placement, StepLog log) {
  const auto earlier = std::ranges::count(evidence.runs, placement, &JobRun::placement);
  evidence.runs.push_back(
      {.placement = placement, .repetition = static_cast<int>(earlier) + 1, .log = std::move(log)});
}

// One steady run for each step time: the baseline's first, then the candidate's.
inline Evidence steady_runs(const std::vector<double>& baseline_s,
                            const std::vector<double>& candidate_s, int steps = 40) {
  Evidence evidence{.plan = {.candidate = {.name = candidate_name}}};
  if (!baseline_s.empty()) evidence.plan.baseline = Placement{.name = baseline_name};
  for (const double step_s : baseline_s)
    add_run(evidence, baseline_name, steady_log(step_s, steps));
  for (const double step_s : candidate_s) {
    add_run(evidence, candidate_name, steady_log(step_s, steps));
  }
  return evidence;
}

inline Evidence equal_runs(int steps = 40) { return steady_runs({1, 1, 1}, {1, 1, 1}, steps); }

template <typename Change>
void change_logs(Evidence& evidence, const std::string& placement, const Change& change) {
  for (JobRun& run : evidence.runs) {
    if (run.placement == placement) change(run.log);
  }
}

inline std::vector<std::string> codes_of(const Verdict& verdict) {
  std::vector<std::string> codes(verdict.reasons.size());
  std::ranges::transform(verdict.reasons, codes.begin(),
                         [](const Reason& reason) { return name_of(reason.code); });
  return codes;
}

}  // namespace shakedown::test
