#include "collective/timing.h"

#include <algorithm>
#include <numeric>

namespace shakedown::collective {
namespace {

// So that a median means something, however slow the calls are.
constexpr int fewest_iterations = 3;
constexpr int most_warmup_calls = 5;
constexpr double warmup_share_of_time = 0.1;
constexpr int calls_for_jitter = 1000;

double calls_that_fit(const std::vector<double>& times_s, Seconds limit) {
  const double spent_s = std::accumulate(times_s.begin(), times_s.end(), 1e-9);
  return static_cast<double>(times_s.size()) * limit.count() / spent_s;
}

}  // namespace

void warm_up(const TimeCalls& time_calls, Seconds time_per_size) {
  double spent_s = 0;
  for (int i = 0; i < most_warmup_calls; ++i) {
    spent_s += time_calls(1).front();
    if (Seconds{spent_s} > time_per_size * warmup_share_of_time) return;
  }
}

// In batches, between which the ranks agree on how many more calls fit in the time.
std::vector<double> time_more_calls(const TimeCalls& time_calls, std::vector<double> times_s,
                                    int iterations, Seconds limit) {
  if (times_s.empty()) times_s = time_calls(std::min(fewest_iterations, iterations));
  while (true) {
    const double wanted = std::min<double>(calls_that_fit(times_s, limit), iterations);
    const auto batch = static_cast<int>(wanted - static_cast<double>(times_s.size()));
    if (batch <= 0) return times_s;
    const std::vector<double> more_s = time_calls(batch);
    times_s.insert(times_s.end(), more_s.begin(), more_s.end());
  }
}

std::vector<double> time_on_for_jitter(const TimeCalls& time_calls, std::vector<double> times_s,
                                       Seconds limit) {
  if (calls_that_fit(times_s, limit) < fewest_calls_for_jitter) return times_s;
  return time_more_calls(time_calls, std::move(times_s), calls_for_jitter, limit);
}

Distribution in_microseconds(std::vector<double> times_s) {
  for (double& time : times_s) time *= 1e6;
  return distribution_of(std::move(times_s)).value_or(Distribution{});
}

double algbw_gb_per_s(const Call& call, const Distribution& time_us) {
  if (time_us.median <= 0) return 0;
  return static_cast<double>(call.size_bytes()) / time_us.median / 1e3;
}

}  // namespace shakedown::collective
