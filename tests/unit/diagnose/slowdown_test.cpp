#include "diagnose/slowdown.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace shakedown::diagnose {
namespace {

// Steps of 2 s times `factor`, with noise.
std::vector<StepRecord> steps_paced_by(int count, const std::function<double(int)>& factor,
                                       double noise = 0.01, unsigned seed = 1) {
  std::mt19937 random{seed};
  std::normal_distribution<double> scatter{1, noise};
  std::vector<StepRecord> records;
  for (int step = 1; step <= count; ++step) {
    records.push_back({.step = step, .step_time_s = 2 * factor(step) * scatter(random)});
  }
  return records;
}

TEST(Slowdown, SaysWhenItBeganAndHowLargeItIs) {
  const auto found =
      slowdowns_in(steps_paced_by(900, [](int step) { return step < 600 ? 1 : 1.07; }));
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].from_step, 600);
  EXPECT_FALSE(found[0].until_step);
  EXPECT_NEAR(found[0].ratio, 1.07, 0.005);
}

TEST(Slowdown, SaysWhenItPassed) {
  const auto found = slowdowns_in(
      steps_paced_by(3000, [](int step) { return step >= 1000 && step < 1100 ? 1.3 : 1; }));
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(describe(found[0]).substr(0, 35), "steps 1000 to 1099 took 30% longer ");
}

TEST(Slowdown, ShowsThroughNoiseThatIsAsLargeAsItself) {
  const auto found = slowdowns_in(steps_paced_by(
      700, [](int step) { return step < 300 ? 1 : 1.08; }, 0.06));
  ASSERT_FALSE(found.empty());
  EXPECT_NEAR(static_cast<double>(found[0].from_step), 300, 30);
}

TEST(Slowdown, ShowsThoughItCreeps) {
  EXPECT_EQ(slowdowns_in(steps_paced_by(3000, [](int step) { return 1 + step * 5e-5; })).size(),
            1U);
}

TEST(Slowdown, IsNoneOfNoiseWarmUpSavesOrASmallShift) {
  const auto sound = [](int step) {
    return step < 30 ? 3.0 : step % 8 == 0 ? 5 : step < 500 ? 1 : 1.02;
  };
  for (unsigned seed = 0; seed < 10; ++seed) {
    EXPECT_TRUE(slowdowns_in(steps_paced_by(1000, sound, 0.005, seed)).empty()) << seed;
    EXPECT_TRUE(slowdowns_in(steps_paced_by(
                                 1000, [](int) { return 1; }, 0.1, seed))
                    .empty())
        << seed;
  }
}

TEST(Slowdown, IsNoChangeOfTheBatch) {
  for (const double batch : {16, 64}) {
    auto records = steps_paced_by(200, [&](int step) { return step < 100 ? 1 : 0.2 + batch / 40; });
    for (StepRecord& record : records) record.samples = record.step < 100 ? 32 : batch;
    EXPECT_TRUE(slowdowns_in(records).empty()) << batch;
  }
}

}  // namespace
}  // namespace shakedown::diagnose
