#include "drill/watch.h"

#include <gtest/gtest.h>

namespace shakedown::test {
namespace {

// A job that restarts itself. The fault comes at 1 s, after its step 8.
class OwnRecovery final : public supervise::Control {
 public:
  explicit OwnRecovery(double fault_takes_s)
      : watch_(
            {.job_recovers = true, .needs_checkpoint = false, .steady_steps = 8}, job::JobSpec{},
            [this, fault_takes_s](supervise::Control&) {
              clock_s_ += fault_takes_s;
              return std::future<void>();
            },
            DrillResult{}) {
    watch_.on_event({.event = EventKind::started});
    steps_come(1, 8, step_s, step_s);
  }

  static constexpr double step_s = 0.125;

  void steps_come(int first, int last, double first_at_s, double gap_s) {
    for (int step = first; step <= last; ++step) {
      clock_s_ = first_at_s + (step - first) * gap_s;
      watch_.on_step({.step = step, .step_time_s = step_s}, clock_s_);
      watch_.on_turn(*this);
    }
  }
  DrillResult result() { return watch_.result(supervise::Outcome{}); }

  double now_s() const override { return clock_s_; }
  int signal_workers(const std::string& /*host*/, int /*signal*/) override { return 1; }
  void finish() override {}

 private:
  double clock_s_ = 0;
  drill::DrillWatch watch_;
};

TEST(DrillWatch, DoesNotTakeLateStepsForTheJobsOwnRecovery) {
  for (const double fault_takes_s : {0.0, 0.75}) {
    for (const int resumed_at : {13, 19}) {
      OwnRecovery run{fault_takes_s};
      run.steps_come(9, 18, 1.75, 0);
      run.steps_come(resumed_at, 50, 3, OwnRecovery::step_s);
      const DrillResult result = run.result();
      EXPECT_EQ(result.outcome, DrillOutcome::recovered);
      EXPECT_EQ(result.last_step, 18);
      EXPECT_EQ(result.total_s, resumed_at == 13 ? 2.75 : 2.0);
    }
  }
}

TEST(DrillWatch, SeesNoRestartInTheTimeThatTheFaultTook) {
  OwnRecovery run{0.75};
  run.steps_come(9, 14, 1.75, 0);
  run.steps_come(15, 50, 1.875, OwnRecovery::step_s);
  const DrillResult result = run.result();
  EXPECT_EQ(result.outcome, DrillOutcome::not_run);
  EXPECT_EQ(result.total_s, std::nullopt);
}

}  // namespace
}  // namespace shakedown::test
