#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numbers>
#include <random>

#include "made_runs.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

// The standard library's normal distribution differs between implementations; this does not.
double standard_normal(std::mt19937_64& random) {
  const auto uniform = [&] { return (static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53; };
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

// Adds runs up to each look, as a pilot does, until more could not decide.
Verdict simulated_pilot(double ratio, double noise, const std::vector<int>& looks,
                        std::mt19937_64& random) {
  Evidence evidence{.plan = {.baseline = Placement{}, .looks = looks}};
  const auto noisy_log = [&](double step_s) {
    return steady_log(step_s * std::exp(noise * standard_normal(random)), 20);
  };
  Verdict judged;
  int runs = 0;
  for (const int look : looks) {
    for (; runs < look; ++runs) {
      add_run(evidence, baseline_name, noisy_log(1));
      add_run(evidence, candidate_name, noisy_log(1 / ratio));
    }
    judged = verdict::judge(evidence);
    if (!verdict::more_runs_could_decide(judged)) break;
  }
  return judged;
}

// --gtest_output=json shows the counts.
class ErrorRates : public testing::TestWithParam<std::vector<int>> {
 protected:
  // Fewer trials cannot tell a rate of 2.5% from one of 5%.
  static double share_of(Outcome outcome, double ratio, double noise, int trials = 1000) {
    std::seed_seq seed{2};
    std::mt19937_64 random(seed);
    std::map<Outcome, int> counts;
    for (int trial = 0; trial < trials; ++trial) {
      ++counts[simulated_pilot(ratio, noise, GetParam(), random).verdict];
    }
    RecordProperty("accepted", counts[Outcome::accept]);
    RecordProperty("rejected", counts[Outcome::reject]);
    return static_cast<double>(counts[outcome]) / trials;
  }
};

TEST_P(ErrorRates, SeldomAcceptsACandidateAPointBelowPolicy) {
  EXPECT_LE(share_of(Outcome::accept, 0.94, 0.02), 0.03);
}

TEST_P(ErrorRates, SeldomAcceptsACandidateAHairBelowPolicy) {
  EXPECT_LE(share_of(Outcome::accept, 0.9499, 0.02), 0.05);
}

TEST_P(ErrorRates, AcceptsAnEqualCandidateOnAQuietCluster) {
  EXPECT_GE(share_of(Outcome::accept, 1.00, 0.01), 0.95);
}

TEST_P(ErrorRates, RejectsACandidateThatIsATenthSlower) {
  // Both limits lie within the sampling error of 1,000 trials.
  EXPECT_GE(share_of(Outcome::reject, 0.90, 0.02, 10'000), GetParam().size() > 1 ? 0.99 : 0.80);
}

TEST_P(ErrorRates, SeldomRejectsACandidateAPointAbovePolicy) {
  EXPECT_LE(share_of(Outcome::reject, 0.96, 0.02), 0.05);
}

TEST_P(ErrorRates, SeldomRejectsAnEqualCandidateOnANoisyCluster) {
  EXPECT_LE(share_of(Outcome::reject, 1.00, 0.05), 0.05);
}

INSTANTIATE_TEST_SUITE_P(Looks, ErrorRates,
                         testing::Values(std::vector{3}, std::vector{3, 6}, std::vector{3, 6, 12}));

}  // namespace
}  // namespace shakedown::test
