#include "stages/net/zone_tally.h"

#include <algorithm>

namespace shakedown::net {
namespace {

constexpr int fewest_pooled_directions = 64;
constexpr std::size_t worst_directions_kept = 8;

bool has_loaded_round_trips(Figure figure) {
  return figure == Figure::loaded || figure == Figure::shared_and_loaded;
}

bool has_shared_rate(Figure figure) {
  return figure == Figure::shared || figure == Figure::shared_and_loaded;
}

// Null where the streams were only a load.
std::optional<Throughput>* place_of_throughput(Link& link, Figure figure) {
  if (figure == Figure::alone) return &link.alone;
  if (has_shared_rate(figure)) return &link.shared;
  if (figure == Figure::duplex) return &link.duplex;
  if (figure == Figure::paced) return &link.paced;
  return figure == Figure::sustained ? &link.sustained : nullptr;
}

void record_throughput(Link& link, Figure figure, const Throughput& found) {
  std::optional<Throughput>* place = place_of_throughput(link, figure);
  if (place == nullptr || place->has_value()) return;
  *place = found;
  if (figure == Figure::alone) link.throughput_bits_per_s = found.bits_per_s.value;
  if (has_shared_rate(figure)) link.shared_bits_per_s = found.bits_per_s.value;
}

std::optional<Distribution> spread_over_pairs(const Histogram& histogram, double scale) {
  if (histogram.samples() == 0) return std::nullopt;
  return distribution_in(histogram, scale);
}

}  // namespace

void record_figure(Link& link, Figure figure, const ProbeOutcome& outcome,
                   std::uint64_t size_bytes) {
  if (outcome.throughput) record_throughput(link, figure, *outcome.throughput);
  if (!outcome.round_trips) return;
  const auto& [us, detail] = *outcome.round_trips;
  if (figure == Figure::idle) {
    link.rtt_us = us;
    link.rtt_detail = detail;
  } else if (has_loaded_round_trips(figure)) {
    link.loaded_rtt_us = us;
    link.loaded_rtt_detail = detail;
  } else if (std::ranges::count(link.large, size_bytes, &LargeRoundTrips::size_bytes) == 0) {
    link.large.push_back({size_bytes, us, detail});
  }
}

// The worst comes first.
void ZoneTally::Worst::consider(double badness, const Direction& direction, Figure figure,
                                const ProbeOutcome& outcome) {
  if (few.size() == worst_directions_kept) {
    if (badness <= few.back().badness) return;
    few.pop_back();
  }
  few.insert(std::ranges::upper_bound(few, badness, std::greater{}, &Outlier::badness),
             {badness, direction, figure, {outcome.round_trips, std::nullopt, outcome.throughput}});
}

void ZoneTally::Pool::take(Figure figure, const Direction& direction, const ProbeOutcome& outcome) {
  if (!outcome.round_trips) return;
  const Distribution& us = outcome.round_trips->us;
  min_us = medians_ns.samples() == 0 ? us.min : std::min(min_us, us.min);
  max_us = std::max(max_us, us.max);
  medians_ns.add(static_cast<std::uint64_t>(us.median * 1e3));
  worst.consider(us.median, direction, figure, outcome);
  if (const std::optional<Retransmissions>& sent = outcome.round_trips->detail.retransmissions) {
    const Retransmissions sum = retransmissions.value_or(Retransmissions{});
    retransmissions = {sum.segments + sent->segments, sum.retransmitted + sent->retransmitted,
                       sum.spurious + sent->spurious};
  }
  if (!outcome.samples) return;
  samples.merge(*outcome.samples);
  ++pooled;
}

void ZoneTally::Pool::write(std::optional<Distribution>& us,
                            std::optional<RoundTripDetail>& detail) const {
  if (pooled == 0) return;
  RoundTripFigures figures = figures_of(samples);
  figures.us.min = min_us;
  figures.us.max = max_us;
  figures.detail.retransmissions = retransmissions;
  us = figures.us;
  detail = figures.detail;
}

bool ZoneTally::asks_for_samples(Figure figure) {
  Pool& pool = figure == Figure::idle ? idle_ : loaded_;
  if (pool.asked == fewest_pooled_directions) return false;
  ++pool.asked;
  return true;
}

void ZoneTally::take(Figure figure, const Direction& direction, const ProbeOutcome& outcome,
                     std::uint64_t size_bytes) {
  is_empty_ = false;
  if (figure == Figure::idle) idle_.take(figure, direction, outcome);
  if (has_loaded_round_trips(figure)) loaded_.take(figure, direction, outcome);
  if (figure == Figure::large) record_figure(first_, figure, outcome, size_bytes);
  if (!outcome.throughput) return;
  record_throughput(first_, figure, *outcome.throughput);
  if (figure != Figure::alone && !has_shared_rate(figure)) return;
  const double rate = outcome.throughput->bits_per_s.value;
  Rates& rates = figure == Figure::alone ? alone_ : shared_;
  rates.bits_per_s.add(static_cast<std::uint64_t>(rate));
  rates.worst.consider(-rate, direction, figure, outcome);
  if (figure == Figure::alone) return;
  ++senders_;
  sum_bits_per_s_ += rate;
}

void ZoneTally::end_batch() {
  if (senders_ > most_senders_) totals_bits_per_s_.clear();
  most_senders_ = std::max(most_senders_, senders_);
  if (senders_ > 0 && senders_ == most_senders_) totals_bits_per_s_.push_back(sum_bits_per_s_);
  senders_ = 0;
  sum_bits_per_s_ = 0;
}

Link ZoneTally::link() const {
  Link link = first_;
  idle_.write(link.rtt_us, link.rtt_detail);
  loaded_.write(link.loaded_rtt_us, link.loaded_rtt_detail);
  PairSpread spread{.median_rtt_us = spread_over_pairs(idle_.medians_ns, 1e-3),
                    .throughput_bits_per_s = spread_over_pairs(alone_.bits_per_s, 1),
                    .shared_bits_per_s = spread_over_pairs(shared_.bits_per_s, 1),
                    .pooled = std::max(idle_.pooled, loaded_.pooled)};
  if (const auto& rates = spread.throughput_bits_per_s) link.throughput_bits_per_s = rates->median;
  if (const auto& rates = spread.shared_bits_per_s) link.shared_bits_per_s = rates->median;
  if (const std::optional<Distribution> totals = distribution_of(totals_bits_per_s_)) {
    spread.shared_total_bits_per_s = totals->median;
    spread.shared_senders = most_senders_;
  }
  link.spread = spread;
  return link;
}

std::vector<ZoneTally::Outlier> ZoneTally::outliers() const {
  std::vector<Outlier> all;
  for (const Worst* worst : {&idle_.worst, &loaded_.worst, &alone_.worst, &shared_.worst}) {
    all.insert(all.end(), worst->few.begin(), worst->few.end());
  }
  return all;
}

}  // namespace shakedown::net
