#include "records/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/json.h"

namespace shakedown {
namespace {

constexpr double us_in_a_ns = 1e-3;
// Student's t for a one-sided 95% bound from ten periods.
constexpr double t_of_ten_periods = 1.833;
constexpr std::size_t periods_of_a_rate = 10;
constexpr std::size_t longest_rate_series = 60;
constexpr Seconds longest_idle_warm_up{0.05};

// Unknown where the share lies outside the samples.
std::optional<double> microseconds_at_share(const Histogram& ns, double share) {
  if (share <= 0 || share >= 1) return std::nullopt;
  double seen = 0;
  for (const Histogram::Bucket& bucket : ns.buckets()) {
    seen += static_cast<double>(bucket.count);
    if (seen >= share * static_cast<double>(ns.samples())) {
      return static_cast<double>(bucket.value) * us_in_a_ns;
    }
  }
  return std::nullopt;
}

// The bounds are samples too, at the ranks that a binomial count allows.
Estimate percentile_with_bounds(const Histogram& ns, unsigned percent, double independent) {
  const double share = percent / 100.0;
  const double count = std::max(independent, 1.0);
  const double margin = t_of_ten_periods * std::sqrt(share * (1 - share) / count) + 0.5 / count;
  return {static_cast<double>(ns.nearest_rank(percent)) * us_in_a_ns,
          microseconds_at_share(ns, share - margin), microseconds_at_share(ns, share + margin)};
}

double mean_of_rates(const std::vector<double>& rates) {
  return std::accumulate(rates.begin(), rates.end(), 0.0) / static_cast<double>(rates.size());
}

std::vector<double> rates_in_parts(const std::vector<double>& rates, std::size_t most) {
  const std::size_t count = std::min(most, rates.size());
  const auto start_of = [&](std::size_t part) {
    return rates.begin() + static_cast<std::ptrdiff_t>(part * rates.size() / count);
  };
  std::vector<double> parts(count);
  for (std::size_t i = 0; i < count; ++i) parts[i] = mean_of_rates({start_of(i), start_of(i + 1)});
  return parts;
}

Estimate mean_rate_with_bounds(const std::vector<double>& slices) {
  const double mean = mean_of_rates(slices);
  const std::vector<double> periods = rates_in_parts(slices, periods_of_a_rate);
  double squares = 0;
  for (const double rate : periods) squares += (rate - mean) * (rate - mean);
  const auto count = static_cast<double>(periods.size());
  const double margin = t_of_ten_periods * std::sqrt(squares / (count - 1) / count);
  return {mean, std::max(mean - margin, 0.0), mean + margin};
}

}  // namespace

void to_json(Json& json, const Direction& direction) {
  json = Json::array({direction.from, direction.to, direction.wants_samples ? 1 : 0});
}

void from_json(const Json& json, Direction& direction) {
  direction = {json.at(0), json.at(1), json.at(2) == 1};
}

Seconds stream_warm_up(Seconds round_trip) {
  return std::clamp(30 * round_trip, shortest_stream_warm_up, longest_stream_warm_up);
}

Seconds least_warm_up(const ProbeSpec& spec) {
  if (spec.streams > 0) return shortest_stream_warm_up;
  return std::min(Seconds{spec.duration_s / 10}, longest_idle_warm_up);
}

Seconds least_time_of(const ProbeSpec& spec) {
  return least_warm_up(spec) + Seconds{spec.duration_s};
}

std::string title_of(const ProbeSpec& spec) {
  if (spec.message_bytes == 0) return "throughput";
  return spec.streams == 0 ? "round trips" : "round trips under load";
}

Distribution distribution_in(const Histogram& histogram, double scale) {
  const auto scaled = [&](std::uint64_t value) { return static_cast<double>(value) * scale; };
  Distribution summary{.min = scaled(histogram.min()),
                       .median = scaled(histogram.nearest_rank(50)),
                       .max = scaled(histogram.max()),
                       .samples = histogram.samples()};
  if (summary.samples >= fewest_samples_for_p95) summary.p95 = scaled(histogram.nearest_rank(95));
  if (summary.samples >= fewest_samples_for_p99) summary.p99 = scaled(histogram.nearest_rank(99));
  return summary;
}

RoundTripFigures figures_of(const RoundTrips& round_trips) {
  RoundTripFigures figures;
  Distribution& us = figures.us;
  RoundTripDetail& detail = figures.detail;
  detail.as_timed_us = distribution_in(round_trips.timed_ns, us_in_a_ns);
  detail.median_us = percentile_with_bounds(round_trips.network_ns, 50, round_trips.independent[0]);
  us.min = static_cast<double>(round_trips.network_ns.min()) * us_in_a_ns;
  us.median = detail.median_us.value;
  us.max = static_cast<double>(round_trips.due_ns.max()) * us_in_a_ns;
  us.samples = round_trips.timed_ns.samples();
  if (us.samples >= fewest_samples_for_p95) {
    detail.p95_us = percentile_with_bounds(round_trips.due_ns, 95, round_trips.independent[1]);
    us.p95 = detail.p95_us->value;
  }
  if (us.samples >= fewest_samples_for_p99) {
    detail.p99_us = percentile_with_bounds(round_trips.due_ns, 99, round_trips.independent[2]);
    us.p99 = detail.p99_us->value;
  }
  return figures;
}

Throughput throughput_of(const RateMeter& meter) {
  const std::vector<double>& slices = meter.slices_bits_per_s();
  std::vector<double> sorted = slices;
  std::ranges::sort(sorted);
  return {.bits_per_s = mean_rate_with_bounds(slices),
          .duration_s = meter.slice().count() * static_cast<double>(slices.size()),
          .over_time_bits_per_s = distribution_of(slices).value_or(Distribution{}),
          .p5_bits_per_s = nearest_rank(sorted, 5),
          .slice_s = meter.slice().count(),
          .series_bits_per_s = rates_in_parts(slices, longest_rate_series)};
}

}  // namespace shakedown
