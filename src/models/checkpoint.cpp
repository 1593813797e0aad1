#include "models/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shakedown::models {

Seconds Recovery::young_interval() const {
  return Seconds{std::sqrt(2 * stall.count() * mtbf.value.count())};
}

Seconds Recovery::daly_interval() const {
  const double ratio = stall / (2 * mtbf.value);
  if (ratio >= 1) return mtbf.value;
  return young_interval() * (1 + std::sqrt(ratio) / 3 + ratio / 9) - stall;
}

Seconds Recovery::interval() const {
  return std::max(chosen_interval.value_or(daly_interval()), write - stall);
}

double Recovery::goodput() const {
  // A checkpoint that is still being written saves nothing, which costs as much as a longer
  // restart.
  const Seconds setback = restart + image_pull + write - stall;
  const Seconds mean = mtbf.value;
  return interval() / (mean * std::exp(setback / mean) * std::expm1((interval() + stall) / mean));
}

double Recovery::chance_to_finish(Seconds work, Seconds window) const {
  const Seconds cycle = interval() + stall;
  const Seconds undisturbed = work * cycle.count() / interval().count();
  const Seconds slack = window - undisturbed;
  if (slack < Seconds{0} || goodput() == 0) return 0;
  // Interruptions are Poisson; each loses a uniform part of a cycle, and a restart.
  const double expected = undisturbed / mtbf.value;
  const double loss_s = (work / goodput() - undisturbed).count() / expected;
  const double repeats = std::expm1((cycle + restart + image_pull) / mtbf.value);
  const double loss_variance =
      cycle.count() * cycle.count() / 12 + loss_s * loss_s * repeats / (1 + repeats);
  const double reach = 10 * std::sqrt(expected) + 10;
  double chance = std::exp(-expected);
  for (auto count = static_cast<long>(std::max(1.0, expected - reach));
       static_cast<double>(count) < expected + reach; ++count) {
    const auto k = static_cast<double>(count);
    const double z = (slack.count() - k * loss_s) / std::sqrt(k * loss_variance);
    chance += std::exp(k * std::log(expected) - expected - std::lgamma(k + 1)) *
              std::erfc(-z / std::numbers::sqrt2) / 2;
  }
  // No model of failures gives certainty.
  return std::min(chance, 0.9999);
}

std::optional<Range> Recovery::range_of(
    const std::function<double(const Recovery&)>& figure) const {
  if (!mtbf.range_s) return std::nullopt;
  const auto at = [&](double mtbf_s) {
    return figure({write, stall, {Seconds{mtbf_s}}, restart, image_pull, interval()});
  };
  return Range{at(mtbf.range_s->low), at(mtbf.range_s->high)};
}

}  // namespace shakedown::models
