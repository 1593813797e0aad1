#include "stages/monitor/signal_bins.h"

#include <algorithm>
#include <cmath>

namespace shakedown::monitor {
namespace {

constexpr double least_share_for_a_total = 0.9;

// More would only make the records long.
double to_four_digits(double value) {
  if (value <= 0) return 0;
  const double excess = std::floor(std::log10(value)) - 3;
  const double power = std::pow(10, std::abs(excess));
  return excess < 0 ? std::round(value * power) / power : std::round(value / power) * power;
}

}  // namespace

bool SignalBins::is_worse(double value, double other) const {
  return kind_->worse == SignalKind::Worse::lower ? value < other : value > other;
}

void SignalBins::offer_worst(Bin& bin, double value, int host) const {
  if (host < 0 || (bin.worst_host >= 0 && !is_worse(value, bin.worst))) return;
  bin.worst = value;
  bin.worst_host = host;
}

void SignalBins::add(std::size_t host, const LogSpan& span, double value) {
  const double seconds = span.to_s - span.from_s;
  if (seconds <= 0 || span.to_s <= 0) return;
  totals_.resize(std::max(totals_.size(), host + 1));
  totals_[host].sum += value;
  totals_[host].seconds += seconds;
  // A log's last sample may be very short, and a rate over it would be a false peak.
  const double level = kind_->is_counter() ? value / seconds : value;
  const double peak = kind_->is_counter() ? value / std::max(seconds, bin_s_) : value;
  const auto bin_at = [&](double at_s) {
    return static_cast<std::size_t>(std::max(at_s, 0.0) / bin_s_);
  };
  bins_.resize(std::max(bins_.size(), bin_at(span.to_s) + 1));
  for (std::size_t i = bin_at(span.from_s); i <= bin_at(span.to_s); ++i) {
    const double start_s = static_cast<double>(i) * bin_s_;
    const double overlap_s = std::min(span.to_s, start_s + bin_s_) - std::max(span.from_s, start_s);
    bins_[i].sum += level * overlap_s;
    bins_[i].weight += overlap_s;
    // Not in a bin that it barely touches, or every peak would be twice as wide.
    if (overlap_s >= bin_s_ / 2 || i == bin_at(span.from_s + seconds / 2))
      offer_worst(bins_[i], peak, static_cast<int>(host));
  }
}

SignalSeries SignalBins::series(std::size_t joined, std::size_t count) const {
  SignalSeries series{.signal = kind_->name};
  // It has no peers to stand out from, and yet the signal is its own.
  const bool has_one_host =
      std::ranges::count_if(totals_, [](const HostTotal& host) { return host.seconds > 0; }) == 1;
  for (std::size_t i = 0; i < count; ++i) {
    Bin all;
    for (std::size_t j = i * joined; j < std::min((i + 1) * joined, bins_.size()); ++j) {
      all.sum += bins_[j].sum;
      all.weight += bins_[j].weight;
      offer_worst(all, bins_[j].worst, bins_[j].worst_host);
    }
    const bool is_known = all.worst_host >= 0 && all.weight > 0;
    const double mean = is_known ? to_four_digits(all.sum / all.weight) : 0;
    // A host's samples straddle the bins, so the one that stands for a bin may be below its mean.
    const double worst = to_four_digits(all.worst);
    const bool stands_out = is_known && is_worse(worst, mean);
    series.mean.push_back(is_known ? std::optional(mean) : std::nullopt);
    series.worst.push_back(stands_out ? std::optional(worst) : series.mean.back());
    series.worst_host.push_back(stands_out || (is_known && has_one_host) ? all.worst_host : -1);
  }
  return series;
}

std::optional<double> SignalBins::total(std::size_t host, double duration_s) const {
  // A host's first sample starts a moment after the log.
  const double needed_s = least_share_for_a_total * duration_s - bin_s_;
  if (host >= totals_.size() || totals_[host].seconds <= std::max(needed_s, 0.0))
    return std::nullopt;
  return totals_[host].sum;
}

std::optional<PowerSwing> SignalBins::swing(const LogSpan& span) const {
  const auto hosts = static_cast<double>(
      std::ranges::count_if(totals_, [](const HostTotal& host) { return host.seconds > 0; }));
  PowerSwing swing{.hosts = static_cast<int>(hosts), .interval_s = bin_s_};
  std::vector<double> sums;
  bool follows_another = false;
  for (std::size_t i = 0; i < bins_.size(); ++i) {
    const double start_s = static_cast<double>(i) * bin_s_;
    const bool counts = start_s >= span.from_s && start_s + bin_s_ <= span.to_s &&
                        bins_[i].weight >= 0.99 * hosts * bin_s_;
    if (counts) {
      const double sum = bins_[i].sum / bins_[i].weight * hosts;
      const double change = follows_another ? std::abs(sum - sums.back()) : 0;
      swing.steepest_w_per_s = std::max(swing.steepest_w_per_s, change / bin_s_);
      swing.mean_w += sum;
      sums.push_back(sum);
    }
    follows_another = counts;
  }
  if (sums.size() < fewest_samples_for_p95) return std::nullopt;
  std::ranges::sort(sums);
  swing.mean_w /= static_cast<double>(sums.size());
  swing.low_w = nearest_rank(sums, 5);
  swing.high_w = nearest_rank(sums, 95);
  swing.swing_w = swing.high_w - swing.low_w;
  return swing;
}

}  // namespace shakedown::monitor
