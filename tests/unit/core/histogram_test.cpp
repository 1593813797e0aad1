#include "core/histogram.h"

#include <algorithm>
#include <limits>
#include <random>

#include "core/distribution.h"
#include "core/json.h"
#include "support/support.h"

namespace shakedown {
namespace {

std::vector<double> samples_over_many_decades(unsigned seed) {
  std::mt19937_64 random(seed);
  std::vector<double> samples(2000);
  for (double& sample : samples) {
    const std::uint64_t shift = 20 + random() % 44;
    sample = static_cast<double>(random() >> shift);
  }
  return samples;
}

Histogram histogram_of_samples(const std::vector<double>& samples, Histogram histogram = {}) {
  for (const double sample : samples) histogram.add(static_cast<std::uint64_t>(sample));
  return histogram;
}

TEST(Histogram, PercentilesAreWithinATenthOfAPercent) {
  std::vector<double> samples = samples_over_many_decades(1);
  const Histogram histogram = histogram_of_samples(samples);
  std::ranges::sort(samples);
  for (unsigned percent = 1; percent <= 100; ++percent) {
    const double exact = nearest_rank(samples, percent);
    EXPECT_NEAR(static_cast<double>(histogram.nearest_rank(percent)), exact, exact / 1000);
  }
  EXPECT_EQ(static_cast<double>(histogram.min()), samples.front());
  EXPECT_EQ(static_cast<double>(histogram.max()), samples.back());
}

TEST(Histogram, MergingEqualsAddingEverySample) {
  Histogram merged;
  merged.merge(histogram_of_samples(samples_over_many_decades(2)));
  merged.merge({});
  merged.merge(histogram_of_samples(samples_over_many_decades(3)));
  EXPECT_EQ(merged, histogram_of_samples(samples_over_many_decades(3),
                                         histogram_of_samples(samples_over_many_decades(2))));
}

TEST(Histogram, SurvivesJson) {
  Histogram widest = histogram_of_samples(samples_over_many_decades(4));
  widest.add(std::numeric_limits<std::uint64_t>::max());
  for (const Histogram& histogram : {widest, histogram_of_samples({1'000'001}), Histogram{}}) {
    EXPECT_EQ(parse_json_text(to_text(histogram)).get<Histogram>(), histogram);
  }
}

}  // namespace
}  // namespace shakedown
