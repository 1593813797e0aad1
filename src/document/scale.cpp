#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/units.h"
#include "document/markup.h"

namespace shakedown {

Scale::Scale(Axis axis, std::vector<double> values, double start, double end)
    : axis_(std::move(axis)), start_(start), end_(end) {
  std::erase_if(values, [&](double value) { return !can_show(value); });
  if (values.empty()) return;
  const auto [least, most] = std::ranges::minmax(values);
  const bool from_zero = axis_.from_zero && !axis_.logarithmic;
  low_ = from_zero ? 0 : flatten(least);
  high_ = flatten(most);
  // Three digits must tell the ticks apart, however close the values are.
  const double narrowest = axis_.logarithmic ? 0.75 : std::max(std::abs(high_) * 0.06, 1e-12);
  const double margin = std::max((high_ - low_) * 0.05, (narrowest - (high_ - low_)) / 2);
  high_ += margin;
  low_ = axis_.logarithmic ? low_ - margin : std::max(low_ - margin, std::min(low_, 0.0));
}

bool Scale::can_show(double value) const {
  return std::isfinite(value) && (!axis_.logarithmic || value > 0);
}

double Scale::flatten(double value) const { return axis_.logarithmic ? std::log10(value) : value; }

double Scale::position(double value) const {
  if (!can_show(value)) return value > 0 ? end_ : start_;
  return std::lerp(start_, end_, std::clamp((flatten(value) - low_) / (high_ - low_), 0.0, 1.0));
}

std::vector<double> Scale::linear_ticks(int about) const {
  const double rough = (high_ - low_) / about;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double share = rough / decade;
  const double step = decade * (share > 7 ? 10 : share > 3.2 ? 5 : share > 1.5 ? 2 : 1);
  const double first = std::ceil(low_ / step);
  std::vector<double> values;
  for (int i = 0; i <= 2 * about && (first + i) * step <= high_; ++i) {
    values.push_back((first + i) * step);
  }
  return values;
}

std::vector<double> Scale::logarithmic_ticks(int about) const {
  const bool binary = axis_.unit == Axis::Unit::bytes;
  const double base = binary ? 2 : 10;
  const auto first = static_cast<int>(std::floor(low_ / std::log10(base)));
  const auto last = static_cast<int>(std::floor(high_ / std::log10(base)));
  const int stride = std::max(1, (last - first + about - 1) / about);
  const bool subdivide = !binary && (high_ - low_) * 3 <= about + 2;
  std::vector<double> values;
  for (int power = first; power <= last; ++power) {
    if (power % stride != 0) continue;
    for (const double multiple : {1, 2, 5}) {
      const double value = multiple * std::pow(base, power);
      const bool inside = flatten(value) >= low_ && flatten(value) <= high_;
      if (inside && (subdivide || multiple == 1)) values.push_back(value);
    }
  }
  return values;
}

std::string Scale::label(double value, double step) const {
  if (axis_.unit == Axis::Unit::seconds) return format_duration(Seconds{value});
  if (axis_.unit == Axis::Unit::bytes) return format_size(Bytes{static_cast<std::uint64_t>(value)});
  if (axis_.logarithmic || step >= 1) return format_number(value);
  return fmt::format("{:.{}f}", value, static_cast<int>(std::ceil(-std::log10(step) - 1e-6)));
}

std::vector<Scale::Tick> Scale::ticks(int about) const {
  const std::vector<double> values =
      axis_.logarithmic ? logarithmic_ticks(about) : linear_ticks(about);
  const double step = values.size() > 1 ? values[1] - values[0] : 1;
  std::vector<Tick> ticks;
  ticks.reserve(values.size());
  for (const double value : values) ticks.push_back({position(value), label(value, step)});
  return ticks;
}

}  // namespace shakedown
