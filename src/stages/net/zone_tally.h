#pragma once

#include <vector>

#include "stages/net/plan.h"

namespace shakedown::net {

// Writes the outcome into the link's members for this figure.
void record_figure(Link& link, Figure figure, const ProbeOutcome& outcome,
                   std::uint64_t size_bytes);

// All that the probes from one zone to another found, in bounded memory.
class ZoneTally {
 public:
  struct Outlier {
    // Greater is worse.
    double badness = 0;
    Direction direction;
    Figure figure = Figure::idle;
    ProbeOutcome outcome;
  };

  // True for the first few, so that a pool is never empty.
  bool asks_for_samples(Figure figure);
  void take(Figure figure, const Direction& direction, const ProbeOutcome& outcome,
            std::uint64_t size_bytes);
  // What was taken since the last call ran at once.
  void end_batch();

  bool is_empty() const { return is_empty_; }
  // Without its names.
  Link link() const;
  // The worst few directions by each figure.
  std::vector<Outlier> outliers() const;

 private:
  struct Worst {
    std::vector<Outlier> few;
    void consider(double badness, const Direction& direction, Figure figure,
                  const ProbeOutcome& outcome);
  };
  struct Pool {
    RoundTrips samples;
    int asked = 0;
    int pooled = 0;
    std::optional<Retransmissions> retransmissions;
    // Of every direction, pooled or not.
    Histogram medians_ns;
    double min_us = 0;
    double max_us = 0;
    Worst worst;

    void take(Figure figure, const Direction& direction, const ProbeOutcome& outcome);
    void write(std::optional<Distribution>& us, std::optional<RoundTripDetail>& detail) const;
  };
  struct Rates {
    Histogram bits_per_s;
    Worst worst;
  };

  bool is_empty_ = true;
  Pool idle_;
  Pool loaded_;
  Rates alone_;
  Rates shared_;
  // Of the first pair that brought each figure.
  Link first_;
  int senders_ = 0;
  double sum_bits_per_s_ = 0;
  int most_senders_ = 0;
  std::vector<double> totals_bits_per_s_;
};

}  // namespace shakedown::net
