#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// Below these counts the percentile would be the maximum, so it is left unknown.
constexpr std::uint64_t fewest_samples_for_p95 = 20;
constexpr std::uint64_t fewest_samples_for_p99 = 100;

// By nearest rank. The name of the field that holds one gives its unit.
struct Distribution {
  double min = 0;
  double median = 0;
  std::optional<double> p95;
  std::optional<double> p99;
  double max = 0;
  std::uint64_t samples = 0;
};
SHAKEDOWN_FIELDS(Distribution, min, median, p95, p99, max, samples)

// Each bound is one-sided. Bounds are unknown where the runs are too few to give any.
struct Estimate {
  double value = 0;
  std::optional<double> low;
  std::optional<double> high;
};
SHAKEDOWN_FIELDS(Estimate, value, low, high)

// Unknown without samples.
std::optional<Distribution> distribution_of(std::vector<double> samples);

// The middle two are averaged. Unknown without samples.
std::optional<double> median_of(std::vector<double> samples);

// Sample number ceil(percent * n / 100) of `sorted`, which must not be empty.
double nearest_rank(const std::vector<double>& sorted, unsigned percent);

}  // namespace shakedown
