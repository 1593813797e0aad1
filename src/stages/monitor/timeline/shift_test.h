#pragma once

#include <optional>
#include <vector>

namespace shakedown::monitor {

// One run, cut into stretches of equally many steps.
struct ShiftSeries {
  // How many of each stretch's steps are slow.
  std::vector<int> slow;
  std::vector<std::optional<double>> signal;
};

struct ShiftTest {
  double p_value = 1;
  // What a perfect match would have got: few steps allow few shifts.
  double least_p_value = 1;
};

// The chance that the signal would rank this high in the slow steps if it had nothing to do with
// them. Each run's signal is shifted against its steps by a random amount, which keeps the
// bursts and drifts of both. Nothing if the signal varies in no run that has slow steps.
std::optional<ShiftTest> test_by_shifts(const std::vector<ShiftSeries>& runs);

// Holm's adjustment: the chance of one so small among all of them. In the order given.
std::vector<double> adjust_for_many(const std::vector<double>& p_values);

}  // namespace shakedown::monitor
