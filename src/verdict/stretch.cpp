#include "verdict/stretch.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "job/warmup.h"
#include "verdict/equal_windows.h"
#include "verdict/failures.h"
#include "verdict/policy_names.h"

namespace shakedown::verdict {

std::vector<Stretch> compared_runs(const Evidence& evidence) {
  const PilotPlan& plan = evidence.plan;
  const job::Warmup warmup(evidence);
  std::vector<Stretch> runs;
  for (const JobRun& run : evidence.runs) {
    const bool is_baseline = run.placement == baseline_name;
    if (is_baseline && !plan.baseline) continue;
    const std::size_t begin = warmup.of(run);
    runs.push_back({.run = &run,
                    .placement = is_baseline ? &*plan.baseline : &plan.candidate,
                    .name = run.log.source.empty() ? run_key(run) : run.log.source,
                    .begin = begin,
                    .end = run.log.records.size(),
                    .warmup = begin,
                    .failures = failures_of(run, evidence.runs)});
  }
  if (plan.baseline) cut_to_equal_windows(runs);
  return runs;
}

std::vector<Stretch> repetitions_in(const std::vector<Stretch>& runs, const Policy& policy) {
  if (policy.windows < 2) return runs;
  const auto windows = static_cast<std::size_t>(policy.windows);
  std::vector<Stretch> stretches;
  for (const Stretch& run : runs) {
    const std::size_t length = run.records().size();
    for (std::size_t window = 0; window < windows; ++window) {
      Stretch& part = stretches.emplace_back(run);
      part.name = fmt::format("{} (window {})", run.name, window + 1);
      part.begin = run.begin + length * window / windows;
      part.end = run.begin + length * (window + 1) / windows;
      part.first = window == 0;
      if (!part.first) part.failures.clear();
    }
  }
  return stretches;
}

std::optional<double> numeric_setting(const Stretch& stretch, const std::string& name) {
  for (const Settings* settings : {&stretch.run->log.settings, &stretch.placement->settings}) {
    const auto found = settings->find(name);
    if (found == settings->end()) continue;
    const std::optional<double> number = parse_finite(found->second);
    return number && *number > 0 ? number : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace shakedown::verdict
