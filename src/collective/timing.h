#pragma once

#include <functional>
#include <vector>

#include "collective/call.h"
#include "core/distribution.h"
#include "core/units.h"

// How many calls to time, and what their times say.
namespace shakedown::collective {

// With fewer, it is likelier than 1 in 20 that no call at all reached the true p99.
constexpr int fewest_calls_for_jitter = 300;

// Makes so many calls, and gives every rank the same time for each.
using TimeCalls = std::function<std::vector<double>(int)>;

// The first calls open connections and touch pages.
void warm_up(const TimeCalls& time_calls, Seconds time_per_size);

// Adds to `times_s` until they are `iterations` or fill `limit`, but makes them at least three.
std::vector<double> time_more_calls(const TimeCalls& time_calls, std::vector<double> times_s,
                                    int iterations, Seconds limit);

// Runs on towards 1,000 calls, unless too few for a jitter would fit in `limit`.
std::vector<double> time_on_for_jitter(const TimeCalls& time_calls, std::vector<double> times_s,
                                       Seconds limit);

Distribution in_microseconds(std::vector<double> times_s);
double algbw_gb_per_s(const Call& call, const Distribution& time_us);

}  // namespace shakedown::collective
