#include "core/distribution.h"

#include <algorithm>

namespace shakedown {

double nearest_rank(const std::vector<double>& sorted, unsigned percent) {
  const std::size_t rank = (sorted.size() * percent + 99) / 100;
  return sorted[std::max<std::size_t>(rank, 1) - 1];
}

std::optional<double> median_of(std::vector<double> samples) {
  if (samples.empty()) return std::nullopt;
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

std::optional<Distribution> distribution_of(std::vector<double> samples) {
  if (samples.empty()) return std::nullopt;
  std::ranges::sort(samples);
  Distribution summary{.min = samples.front(),
                       .median = nearest_rank(samples, 50),
                       .max = samples.back(),
                       .samples = samples.size()};
  if (samples.size() >= fewest_samples_for_p95) summary.p95 = nearest_rank(samples, 95);
  if (samples.size() >= fewest_samples_for_p99) summary.p99 = nearest_rank(samples, 99);
  return summary;
}

}  // namespace shakedown
