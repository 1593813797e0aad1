#include "verdict/cause/suspects.h"

#include <algorithm>

#include "core/units.h"
#include "models/pilot_facts.h"

namespace shakedown::verdict::cause {

std::optional<double> Case::swept_s(const std::string& placement,
                                    double Distribution::*figure) const {
  return swept_time_s(models::sweep_of(evidence, placement), step.calls, figure);
}

std::optional<double> Case::stalled_s() const {
  if (!candidate) return std::nullopt;
  const auto above_fastest_s = [&](const StepShape& shape) {
    return (at_p95 ? shape.p95_s : shape.mean_s - shape.pause_s) - shape.fast_s;
  };
  return std::max(0.0, above_fastest_s(*candidate) - (baseline ? above_fastest_s(*baseline) : 0));
}

Case case_of(const Evidence& evidence, bool at_p95) {
  return {evidence,
          step_calls(evidence),
          step_shape(evidence, baseline_name),
          step_shape(evidence, candidate_name),
          at_p95,
          std::ranges::count(evidence.storage, true, &StorageResult::during_job) > 0};
}

std::string time_text(double time_s) { return format_duration(Seconds{time_s}); }

std::string rate_text(double bytes_per_s) { return format_bandwidth(Bandwidth{bytes_per_s * 8}); }

}  // namespace shakedown::verdict::cause
