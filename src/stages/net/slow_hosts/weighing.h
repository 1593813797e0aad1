#pragma once

#include <cstddef>
#include <vector>

// The search's statistics. Rates are positive, and are compared by their logarithms.
namespace shakedown::net {

// What a sound pair reaches.
struct RateNorm {
  double typical = 0;
  // The logarithm of the smallest shortfall that counts.
  double margin = 0;
  // So many tests are behind it that two trials can settle a case.
  bool is_well_known = false;

  double threshold() const;
};

// Of the fastest cluster among `rates`, since a third of the hosts can slow half of the pairs.
RateNorm norm_of(std::vector<double> rates, std::size_t hosts);

double median_rate(std::vector<double> rates);

// A suspect host or link.
struct SpeedCase {
  RateNorm norm;
  // Its best before the trials.
  double screened = 0;
  // In order: each trial is held against the control of the same number.
  std::vector<double> trials;
  std::vector<double> controls;
  // The controls took another path than the trials, so they only show how steady the network is.
  bool controls_are_unlike = false;

  double best() const;
  double peers() const;
};

enum class Standing { open, cleared, confirmed, too_noisy };

Standing standing_of(const SpeedCase& suspect);

}  // namespace shakedown::net
