#include "supervise/pace.h"

#include <gtest/gtest.h>

#include "fleet/agent/job_processes.h"
#include "story.h"

namespace shakedown::supervise {
namespace {

// Five steps, of which the last comes at 10 s.
Pace settled_pace(const Story& story, double step_s) {
  Pace pace{story.assignment.options, story.state};
  for (int step = 1; step <= 5; ++step) {
    pace.add_step({.step = step, .step_time_s = step_s}, 10 - (5 - step) * step_s);
  }
  return pace;
}

// Seconds from 10 s until it is taken for hung, if it gives this sign each second; 0 for never.
int seconds_until_hung(const Pace& settled, void (Pace::*sign)(double) = nullptr) {
  Pace pace = settled;  // NOLINT(performance-unnecessary-copy-initialization): `sign` changes it.
  for (int waited = 1; waited < 50'000; ++waited) {
    if (sign != nullptr) (pace.*sign)(10 + waited);
    if (pace.hang_at(10.5 + waited)) return waited;
  }
  return 0;
}

TEST(Pace, LearnsTheHangLimitFromStepsAndPauses) {
  const Story story({});
  Pace pace = settled_pace(story, 2);
  EXPECT_EQ(pace.hang_limit(), Seconds{120});
  pace.add_step({.step = 6, .step_time_s = 2}, 110);
  EXPECT_FALSE(pace.hang_at(409));
  EXPECT_TRUE(pace.hang_at(411));
}

TEST(Pace, ABusyProcessorBuysSomeTimeAndLifeAnHour) {
  const Story story({});
  EXPECT_EQ(seconds_until_hung(settled_pace(story, 0.1)), 20);
  EXPECT_EQ(seconds_until_hung(settled_pace(story, 0.1), &Pace::add_busy), 90);
  EXPECT_EQ(seconds_until_hung(settled_pace(story, 2), &Pace::add_busy), 360);
  EXPECT_EQ(seconds_until_hung(settled_pace(story, 2), &Pace::add_life), 3600);
}

TEST(Pace, TheUsersLimitsHoldWhateverTheSigns) {
  Story story({});
  story.assignment.options.hang_limit = Seconds{7};
  story.assignment.options.start_limit = Seconds{40};
  EXPECT_EQ(seconds_until_hung(settled_pace(story, 2), &Pace::add_life), 7);
  EXPECT_EQ(seconds_until_hung({story.assignment.options, story.state}, &Pace::add_life), 30);
}

TEST(Pace, AnEvaluationThatShowedLifeDelaysNoLaterDetection) {
  const Story story({});
  Pace pace = settled_pace(story, 2);
  for (int at_s = 11; at_s < 1000; ++at_s) pace.add_life(at_s);
  pace.add_step({.step = 6, .step_time_s = 2}, 1000);
  EXPECT_EQ(pace.hang_limit(), Seconds{120});
}

TEST(Pace, TheFirstStartHasALimitButAJobWithUnreadStepsRunsWhileItLives) {
  const Story story({});
  const Pace pace{story.assignment.options, story.state};
  EXPECT_EQ(seconds_until_hung(pace), 1790);
  EXPECT_EQ(seconds_until_hung(pace, &Pace::add_busy), 5390);
  EXPECT_EQ(seconds_until_hung(pace, &Pace::add_life), 0);
}

TEST(Pace, ALogOfTheFirstAndThenEveryHundredthStepIsNoHang) {
  const Story story({});
  Pace pace{story.assignment.options, story.state};
  pace.add_step({.step = 1, .step_time_s = 8}, 10);
  EXPECT_FALSE(pace.hang_at(10 + 99 * 8));
}

TEST(JobActivity, TellsWorkFromSpinningAndFromPolling) {
  using agent::Activity;
  const auto in_a_second = [](const agent::ProcessCounters& counters) {
    return agent::activity_between({}, counters, Seconds{1});
  };
  EXPECT_EQ(in_a_second({.processor_ticks = 100}), Activity::busy);
  EXPECT_EQ(in_a_second({.processor_ticks = 100, .page_faults = 9000}), Activity::at_work);
  EXPECT_EQ(in_a_second({.bytes_read = 50'000'000}), Activity::at_work);
  EXPECT_EQ(in_a_second({.bytes_written = 8, .writes = 1}), Activity::at_work);
  EXPECT_EQ(in_a_second({.bytes_written = 80, .writes = 10, .has_threads = true}), Activity::idle);
  EXPECT_EQ(in_a_second({.processor_ticks = 2, .page_faults = 1500, .bytes_read = 70'000}),
            Activity::idle);
}

TEST(Supervise, AGrowingBatchIsNoSlowdown) {
  const Story story({});
  for (const double samples : {32, 96}) {
    Pace pace{story.assignment.options, story.state};
    for (int step = 1; step < 400; ++step) {
      const bool is_late = step > 50;
      pace.add_step({step, 1, is_late ? 3.0 : 1.0, {}, is_late ? samples : 32}, 3 * step);
    }
    EXPECT_EQ(pace.slowdown(), samples == 32 ? std::optional(3.0) : std::nullopt);
  }
}

}  // namespace
}  // namespace shakedown::supervise
