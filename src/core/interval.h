#pragma once

#include <optional>
#include <vector>

#include "core/distribution.h"

// Estimates from one positive figure a run. Each is unknown without runs, and has no bounds from a
// single run. `confidence` is that of each one-sided bound.
namespace shakedown {

// The middle two are averaged.
std::optional<double> median_over_runs(std::vector<double> runs);

// The ratio of the medians, with Welch's bounds around the mean logarithm.
std::optional<Estimate> estimate_ratio(const std::vector<double>& baseline,
                                       const std::vector<double>& candidate, double confidence);

// The median, with Student's bounds around the mean logarithm.
std::optional<Estimate> estimate_level(const std::vector<double>& runs, double confidence);

}  // namespace shakedown
