// The only file that sees Boost.Math, whose header is slow to compile.
#include "core/interval.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace shakedown {
namespace {

// A few runs can agree by chance, and would then claim a precision that no cluster has.
constexpr double least_deviation = 0.001;

struct MeanLogarithm {
  double mean = 0;
  // Of the mean, not of one run.
  double variance = 0;
  double freedom = 0;
};

MeanLogarithm mean_logarithm(const std::vector<double>& runs) {
  const auto count = static_cast<double>(runs.size());
  double mean = 0;
  for (const double run : runs) mean += std::log(run) / count;
  double squares = 0;
  for (const double run : runs) squares += std::pow(std::log(run) - mean, 2);
  const double variance = std::max(squares / (count - 1), least_deviation * least_deviation);
  return {mean, variance / count, count - 1};
}

Estimate with_bounds(double value, const MeanLogarithm& logarithm, double confidence) {
  if (!std::isfinite(logarithm.variance)) return {.value = value};
  const boost::math::students_t student(logarithm.freedom);
  const double margin = boost::math::quantile(student, confidence) * std::sqrt(logarithm.variance);
  return {value, std::min(value, std::exp(logarithm.mean - margin)),
          std::max(value, std::exp(logarithm.mean + margin))};
}

}  // namespace

std::optional<double> median_over_runs(std::vector<double> runs) {
  return median_of(std::move(runs));
}

std::optional<Estimate> estimate_ratio(const std::vector<double>& baseline,
                                       const std::vector<double>& candidate, double confidence) {
  const std::optional<double> below = median_of(baseline);
  const std::optional<double> above = median_of(candidate);
  if (!below || !above) return std::nullopt;
  if (baseline.size() < 2 || candidate.size() < 2) return Estimate{.value = *above / *below};
  const MeanLogarithm base = mean_logarithm(baseline);
  const MeanLogarithm other = mean_logarithm(candidate);
  const double variance = base.variance + other.variance;
  // Welch's estimate of 1947. Satterthwaite's is biased low with so few runs, which costs power.
  const double estimate =
      std::pow(variance, 2) / (std::pow(base.variance, 2) / (base.freedom + 2) +
                               std::pow(other.variance, 2) / (other.freedom + 2)) -
      2;
  const double freedom = std::min(estimate, base.freedom + other.freedom);
  return with_bounds(*above / *below, {other.mean - base.mean, variance, freedom}, confidence);
}

std::optional<Estimate> estimate_level(const std::vector<double>& runs, double confidence) {
  const std::optional<double> median = median_of(runs);
  if (!median) return std::nullopt;
  if (runs.size() < 2) return Estimate{.value = *median};
  return with_bounds(*median, mean_logarithm(runs), confidence);
}

}  // namespace shakedown
