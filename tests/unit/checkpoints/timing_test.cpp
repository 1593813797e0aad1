#include "checkpoints/deadline.h"
#include "checkpoints/writes.h"
#include "support/support.h"

namespace shakedown::checkpoints {
namespace {

using namespace std::chrono_literals;

CheckpointList one_checkpoint(CheckpointState state, double changed_s, const char* name = "s-5") {
  return {{.name = name, .state = state, .began_s = 10, .changed_s = changed_s}};
}

TEST(WriteTracker, ExcusesAWriteUntilItStalls) {
  WriteTracker tracker{std::nullopt};
  tracker.see(one_checkpoint(CheckpointState::unfinished, 10), 10s);
  tracker.see(one_checkpoint(CheckpointState::unfinished, 1000), 1000s);
  EXPECT_TRUE(tracker.excuses_silence(1290s));
  EXPECT_FALSE(tracker.excuses_silence(1310s));
}

TEST(WriteTracker, DoesNotExcuseWhatAnEarlierStartLeft) {
  WriteTracker tracker{std::nullopt};
  tracker.start_over(one_checkpoint(CheckpointState::unfinished, 10), 20s);
  tracker.see(one_checkpoint(CheckpointState::unfinished, 10), 21s);
  EXPECT_FALSE(tracker.excuses_silence(21s));
}

TEST(WriteTracker, TimesAWriteAcrossItsRenaming) {
  WriteTracker tracker{std::nullopt};
  tracker.start_over({}, 9s);
  tracker.see(one_checkpoint(CheckpointState::unfinished, 10, "s-5.tmp"), 10s);
  const std::vector<Write> writes = tracker.see(one_checkpoint(CheckpointState::finished, 40), 41s);
  ASSERT_EQ(writes.size(), 1U);
  EXPECT_EQ(writes[0].took, 30s);
  EXPECT_EQ(writes[0].stall, 30s);
  EXPECT_FALSE(tracker.excuses_silence(41s));
}

TEST(WriteTracker, CountsOnlyThePauseOfABackgroundWrite) {
  WriteTracker tracker{std::nullopt};
  tracker.see_step(10s, 1s);
  tracker.see(one_checkpoint(CheckpointState::unfinished, 10), 10s);
  for (int second = 13; second < 40; ++second) tracker.see_step(Seconds{second}, 1s);
  EXPECT_FALSE(tracker.excuses_silence(40s));
  EXPECT_EQ(tracker.see(one_checkpoint(CheckpointState::finished, 40), 40s).at(0).stall, 2s);
}

TEST(WriteTracker, TimesAFirstWriteThoughStepsArriveLate) {
  WriteTracker tracker{std::nullopt};
  tracker.start_over({}, 9s);
  tracker.see(one_checkpoint(CheckpointState::unknown, 10), 10s);
  for (const double at_s : {10.05, 10.1, 10.15}) tracker.see_step(Seconds{at_s}, 50ms);
  EXPECT_TRUE(tracker.excuses_silence(12s));
  tracker.see(one_checkpoint(CheckpointState::unknown, 10), 12900ms);
  EXPECT_EQ(tracker.see(one_checkpoint(CheckpointState::finished, 13), 13s).at(0).stall, 3s);
}

TEST(CheckpointInterval, IsDalysFromTheMeasuredFailureRate) {
  EXPECT_FALSE(advise_interval({}, {}, 4h, 8));
  const WriteTimes times{{56}, {56}};
  const IntervalAdvice advice =
      advise_interval(times, {.failures = 3, .run_time = 12h}, 1h, 8).value_or(IntervalAdvice{});
  EXPECT_EQ(name_of(advice.mtbf_source), "measured");
  EXPECT_NEAR(advice.interval.count(), 1232.902, 1e-3);
  EXPECT_EQ(name_of(advise_interval(times, {}, std::nullopt, 8).value_or(advice).mtbf_source),
            "assumed");
}

class GuardedDeadline : public testing::Test {
 protected:
  GuardedDeadline() { guard_.expect({.at_s = 7200}, 0); }
  bool asks_at(double now_s) {
    facts_.now_s = now_s;
    return guard_.update(facts_);
  }
  bool warned() { return std::ranges::any_of(notes_.take(), has_warning_mark); }

  Notes notes_;
  DeadlineGuard guard_{std::nullopt, notes_};
  GuardFacts facts_{.listens = true, .can_be_asked = true, .step = 10s, .write = 50s, .copy = 40s};
};

TEST_F(GuardedDeadline, AsksOnceWithTwiceTheMeasuredTimeAndStopsWhenItIsSafe) {
  EXPECT_FALSE(asks_at(6980));
  EXPECT_TRUE(asks_at(6990));
  EXPECT_FALSE(asks_at(7000));
  EXPECT_FALSE(guard_.should_stop());
  facts_.last_is_safe = true;
  asks_at(7090);
  EXPECT_TRUE(guard_.should_stop());
  EXPECT_FALSE(warned());
}

TEST_F(GuardedDeadline, AllowsHalfAnHourForWhatWasNeverMeasured) {
  facts_.copy.reset();
  EXPECT_FALSE(asks_at(5390));
  EXPECT_TRUE(asks_at(5410));
}

TEST_F(GuardedDeadline, WarnsAtOnceWhenANoticeLeavesTooLittleTime) {
  guard_.expect({.at_s = 30, .is_notice = true}, 0);
  EXPECT_TRUE(asks_at(0));
  EXPECT_TRUE(warned());
}

TEST_F(GuardedDeadline, WarnsOfACopyThatProvesSlowAfterTheRequest) {
  EXPECT_TRUE(asks_at(7000));
  EXPECT_FALSE(warned());
  facts_.copy = 150s;
  asks_at(7100);
  EXPECT_TRUE(warned());
}

TEST_F(GuardedDeadline, WarnsLongBeforeOfAStoreThatFails) {
  facts_.obstacle = "the store does not answer";
  EXPECT_FALSE(asks_at(1));
  EXPECT_TRUE(warned());
}

TEST(Reclaiming, BeginsBeforeABlockEnds) {
  const auto before_the_end = [](bool ultraserver) {
    const DeadlineOptions options{.block = "2027-01-15T12:30+01:00", .ultraserver = ultraserver};
    return 1'800'012'600 - planned_reclaiming(options, 0).value_or(Reclaiming{}).at_s;
  };
  EXPECT_EQ(before_the_end(false), 1800);
  EXPECT_EQ(before_the_end(true), 3600);
}

TEST(Reclaiming, RefusesATimeWithoutItsZone) {
  for (const char* text : {"2027-01-15T11:30", "11:30", "2027-01-15", "2027-02-30T11:30Z", "90"}) {
    EXPECT_EQ(test::error_from([&] { checked_deadline(text); }).code, ExitCode::bad_input) << text;
  }
}

}  // namespace
}  // namespace shakedown::checkpoints
