#include "job/window.h"

#include "support/support.h"

namespace shakedown::job {
namespace {

// Feeds a record every `gap`, after a long start-up, until the window is over.
JobWindow window_after_steady_run(JobWindow window, std::int64_t steps_a_record, Seconds gap) {
  for (Seconds now{5000}; !window.is_over(); now += gap) window.add_record(steps_a_record, now);
  return window;
}

}  // namespace

TEST(JobWindow, StaysOpenUntilAP95IsLeftAfterTheWarmUpThatItsStepsShow) {
  for (const std::size_t slow_steps : {0U, 3U}) {
    JobWindow window{std::int64_t{0}, std::int64_t{20}};
    std::vector<StepRecord> records(40, {.step_time_s = 1});
    for (std::size_t index = 0; index < slow_steps; ++index) records[index].step_time_s = 30;
    while (!window.is_over()) {
      window.add_record(1, Seconds{0});
      window.make_up_for_warmup(records);
    }
    EXPECT_EQ(window.records(), 20 + slow_steps);
  }
}

TEST(JobWindow, CountsTheStepsThatARecordCovers) {
  const JobWindow window = window_after_steady_run({15, 40}, 10, Seconds{1});
  EXPECT_EQ(window.warmup_records(), 2U);
  EXPECT_EQ(window.records(), 6U);
}

TEST(JobWindow, DoesNotCountStartUpAsWarmUp) {
  const JobWindow window = window_after_steady_run({Seconds{10}, Seconds{60}}, 1, Seconds{2});
  EXPECT_EQ(window.warmup_records(), 6U);
  EXPECT_EQ(window.records(), 36U);
  EXPECT_EQ(window.expected_records(), 30);
}

TEST(JobWindow, GivesALongTestTimeForAFirstCheckpoint) {
  EXPECT_EQ(window_after_steady_run({0, Seconds{3600}}, 1, Seconds{2}).stall_limit(), Seconds{900});
  EXPECT_EQ(window_after_steady_run({0, 20}, 1, Seconds{0.25}).stall_limit(), Seconds{60});
  EXPECT_EQ(window_after_steady_run({0, 20}, 1, Seconds{300}).stall_limit(), Seconds{3000});
}

}  // namespace shakedown::job
