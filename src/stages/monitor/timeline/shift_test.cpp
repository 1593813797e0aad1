#include "stages/monitor/timeline/shift_test.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace shakedown::monitor {
namespace {

constexpr int most_shift_draws = 50'000;
// With this many matches by chance, more draws would change no finding.
constexpr int enough_chance_matches = 50;

// From -0.5 to 0.5. Ties share a rank, and what is unknown sits in the middle.
std::vector<double> centred_ranks(const std::vector<std::optional<double>>& values) {
  std::vector<double> sorted;
  for (const std::optional<double>& value : values) {
    if (value) sorted.push_back(*value);
  }
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  for (const std::optional<double>& value : values) {
    if (!value) {
      ranks.push_back(0);
      continue;
    }
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), *value);
    const auto below_less_above = (first - sorted.begin()) - (sorted.end() - last);
    ranks.push_back(static_cast<double>(below_less_above) / 2 / static_cast<double>(sorted.size()));
  }
  return ranks;
}

// The sum of the signal's ranks over the slow steps, for each shift. Empty if all are the same.
std::vector<double> rank_sums_by_shift(const ShiftSeries& run) {
  const std::vector<double> forwards = centred_ranks(run.signal);
  // Forwards and backwards make a ring with no seam. With a seam, two series that merely drift
  // would match best as they lie, since the extremes of both tend to be at the ends.
  std::vector<double> ring = forwards;
  ring.insert(ring.end(), forwards.rbegin(), forwards.rend());
  std::vector<double> sums(ring.size());
  ring.insert(ring.end(), forwards.begin(), forwards.end());
  for (std::size_t i = 0; i < forwards.size(); ++i) {
    if (run.slow[i] == 0) continue;
    for (std::size_t shift = 0; shift < sums.size(); ++shift)
      sums[shift] += run.slow[i] * ring[i + shift];
  }
  if (std::ranges::all_of(sums, [](double sum) { return sum == 0; })) sums.clear();
  return sums;
}

}  // namespace

std::optional<ShiftTest> test_by_shifts(const std::vector<ShiftSeries>& runs) {
  std::vector<std::vector<double>> tables;
  double observed = 0;
  ShiftTest test;
  for (const ShiftSeries& run : runs) {
    std::vector<double> sums = rank_sums_by_shift(run);
    if (sums.empty()) continue;
    observed += sums.front();
    test.least_p_value /= static_cast<double>(run.slow.size());
    tables.push_back(std::move(sums));
  }
  if (tables.empty()) return std::nullopt;
  // The same records must always give the same report.
  std::seed_seq seed{tables.size()};
  std::mt19937_64 random{seed};
  int draws = 0;
  int matches = 0;
  for (; draws < most_shift_draws && matches < enough_chance_matches; ++draws) {
    double sum = 0;
    for (const std::vector<double>& sums : tables) sum += sums[random() % sums.size()];
    matches += sum >= observed - 1e-9 ? 1 : 0;
  }
  test.p_value = std::max(test.least_p_value, (matches + 1.0) / (draws + 1.0));
  return test;
}

std::vector<double> adjust_for_many(const std::vector<double>& p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return p_values[i]; });
  std::vector<double> adjusted(p_values.size());
  double so_far = 0;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const auto rivals = static_cast<double>(order.size() - place);
    so_far = std::clamp(rivals * p_values[order[place]], so_far, 1.0);
    adjusted[order[place]] = so_far;
  }
  return adjusted;
}

}  // namespace shakedown::monitor
