#include <algorithm>
#include <cmath>
#include <span>

#include "core/distribution.h"
#include "stages/net/slow_hosts/peer_set.h"

namespace shakedown::net {
namespace {

constexpr double margin_in_deviations = 3.5;
constexpr std::size_t fewest_rates_for_a_spread = 16;
constexpr std::size_t fewest_rates_for_a_known_spread = 30;
constexpr std::size_t most_trials_of_a_case = 8;

double median_rate(std::vector<double> rates) { return median_of(std::move(rates)).value_or(0); }

// Few hosts say little of how sound ones differ, so their margin is wider.
double least_margin(std::size_t hosts) {
  return std::clamp(0.4 / std::sqrt(static_cast<double>(hosts)), 0.04, 0.2);
}

double robust_log_deviation(const std::vector<double>& rates, double centre) {
  std::vector<double> distances(rates.size());
  std::ranges::transform(rates, distances.begin(),
                         [&](double rate) { return std::abs(std::log(rate / centre)); });
  return 1.4826 * median_rate(distances);
}

double log_range(std::span<const double> rates) {
  const auto [low, high] = std::ranges::minmax(rates);
  return std::log(high / low);
}

std::span<const double> matched_controls(const SpeedCase& suspect) {
  return std::span(suspect.controls)
      .first(std::min(suspect.controls.size(), suspect.trials.size()));
}

// A host that drops packets wavers by itself, so sound pairs that agree closely are enough too.
double gap_beyond_noise(const SpeedCase& suspect) {
  const std::span<const double> controls = matched_controls(suspect);
  std::vector<double> sound(controls.begin(), controls.end());
  if (suspect.norm.typical > 0) sound.push_back(suspect.norm.typical);
  return std::min(3 * (log_range(controls) + log_range(suspect.trials)), 10 * log_range(sound));
}

}  // namespace

double RateNorm::threshold() const { return typical * std::exp(-margin); }

RateNorm norm_of(std::vector<double> rates, std::size_t hosts) {
  std::ranges::sort(rates, std::greater{});
  RateNorm norm{.margin = least_margin(hosts)};
  // The cluster starts as the top quarter, and grows until it takes in no more.
  std::vector<double> cluster;
  for (std::size_t size = (rates.size() + 3) / 4; size > cluster.size();) {
    cluster.assign(rates.begin(), rates.begin() + static_cast<std::ptrdiff_t>(size));
    norm.typical = median_rate(cluster);
    if (rates.size() >= fewest_rates_for_a_spread) {
      norm.margin = std::max(least_margin(hosts),
                             margin_in_deviations * robust_log_deviation(cluster, norm.typical));
    }
    const double threshold = norm.threshold();
    size = static_cast<std::size_t>(
        std::ranges::count_if(rates, [&](double rate) { return rate >= threshold; }));
  }
  norm.is_well_known = cluster.size() >= fewest_rates_for_a_known_spread;
  return norm;
}

double SpeedCase::best() const {
  return trials.empty() ? screened : std::max(screened, std::ranges::max(trials));
}

double SpeedCase::peers() const {
  if (controls_are_unlike) return norm.typical;
  const std::span<const double> matched = matched_controls(*this);
  return std::max(norm.typical, median_rate({matched.begin(), matched.end()}));
}

// Noise mostly slows a test, so it is always the suspect's best that counts.
Standing standing_of(const SpeedCase& suspect) {
  const std::span<const double> controls = matched_controls(suspect);
  const std::size_t trials = controls.size();
  if (trials == 0) return Standing::open;
  const double best = suspect.best();
  const double margin = suspect.norm.margin;
  if (std::log(suspect.peers() / best) <= margin) return Standing::cleared;

  const double gap = std::log(std::ranges::min(controls) / best);
  if (trials >= 2 && suspect.norm.is_well_known && gap > margin / 2) return Standing::confirmed;
  if (trials >= 3 && gap > std::max(margin, gap_beyond_noise(suspect))) return Standing::confirmed;
  // On a noisy network it takes many trials, of whose controls one or two may have been disturbed.
  // A real limit is steady, so a suspect that wavers must fall further short.
  const double lead = margin + std::log(best / median_rate(suspect.trials));
  const auto disturbed = static_cast<std::size_t>(std::ranges::count_if(
      controls, [&](double control) { return std::log(control / best) <= lead; }));
  if (trials >= 6 && disturbed <= (trials - 4) / 2) return Standing::confirmed;
  const bool is_hopeless = disturbed > (most_trials_of_a_case - 4) / 2;
  return is_hopeless || trials >= most_trials_of_a_case ? Standing::too_noisy : Standing::open;
}

}  // namespace shakedown::net
