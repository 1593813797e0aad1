#include <fmt/format.h>

#include "core/text.h"
#include "job/step_clock/clocked_log.h"
#include "job/step_clock/live_steps.h"
#include "support/support.h"

namespace shakedown::job {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The optimizer's `count`th step, two seconds after the one before.
fleet::OutputLine tick_of(int count, int process = 7, int steps_before = 0, double since_s = 0) {
  const double at_s = 1000 + since_s + 2 * count;
  return {1, at_s, false, fmt::format("{} 0 {} {} {:.6f} ok", process, count, steps_before, at_s)};
}

// Both choosers of steps, over one job's output.
struct Watched {
  JobOutput output{"out", {}};
  ClockedLog timed{output};
  LiveSteps live{output};

  std::vector<StepRecord> read(const std::string& label, const fleet::OutputLine& line) {
    const StepNews news = output.read("a1", label, line);
    timed.add(news, line.at_s);
    return live.after(news);
  }
  std::vector<StepRecord> tick(const fleet::OutputLine& line) {
    return read(step_clock_label, line);
  }
  void print(const std::string& text, const std::string& label = "rank 0") {
    read(label, {2, 1000, false, text});
  }
};

std::vector<std::int64_t> numbers_of(const std::vector<StepRecord>& records) {
  std::vector<std::int64_t> numbers;
  numbers.reserve(records.size());
  for (const StepRecord& record : records) numbers.push_back(record.step);
  return numbers;
}

TEST(StepClock, CountsEachStepOnceHoweverManyRanksReportIt) {
  Watched job;
  for (int count = 1; count <= 5; ++count) {
    for (const int process : {7, 8, 9}) job.tick(tick_of(count, process, 100));
  }
  const StepLog steps = job.timed.finish();
  EXPECT_THAT(numbers_of(steps.records), ElementsAre(102, 103, 104, 105));
  EXPECT_DOUBLE_EQ(steps.records[0].step_time_s, 2);
  EXPECT_THAT(steps.failures, IsEmpty());
}

TEST(StepClock, TakesAHostWhoseTicksComeLateForNoRestart) {
  Watched job;
  for (int count = 1; count <= 9; ++count) job.tick(tick_of(count));
  for (int count = 1; count <= 9; ++count) job.tick(tick_of(count, 8));
  job.tick(tick_of(10));
  const StepLog steps = job.timed.finish();
  EXPECT_THAT(numbers_of(steps.records), ElementsAre(2, 3, 4, 5, 6, 7, 8, 9, 10));
  EXPECT_THAT(steps.failures, IsEmpty());
}

TEST(StepClock, SeesAJobThatRestartsItself) {
  Watched job;
  for (int count = 1; count <= 9; ++count) job.tick(tick_of(count));
  for (int count = 1; count <= 9; ++count) job.tick(tick_of(count, 8, 5, 60));
  const StepLog steps = job.timed.finish();
  ASSERT_EQ(steps.failures.size(), 1U);
  EXPECT_EQ(steps.failures[0].kind, "restart");
  EXPECT_EQ(steps.records.back().step, 14);
}

TEST(StepClock, SeesWeightsThatHaveTurnedNanThoughNothingIsLogged) {
  Watched job;
  for (int count = 1; count <= 9; ++count) {
    fleet::OutputLine tick = tick_of(count);
    if (count >= 7) tick.text = replace_all(tick.text, "ok", "nan");
    EXPECT_EQ(job.live.lasting_nan_since(), std::nullopt);
    job.tick(tick);
  }
  EXPECT_EQ(job.live.lasting_nan_since(), 7);
  EXPECT_EQ(job.timed.finish().failures.at(0).text, "the weights are NaN after step 7");
}

TEST(StepClock, TakesWorkAndNumbersFromTheLogAndSaysThatItsTimesDiffer) {
  Watched job;
  job.print("step,step_time_s,tokens");
  for (int count = 1; count <= 8; ++count) {
    job.tick(tick_of(count, 7, -1));
    job.print(fmt::format("{},1.5,{}", 500 + count, 1000 + count));
  }
  const StepLog steps = job.timed.finish();
  EXPECT_EQ(steps.records.back().step, 508);
  EXPECT_EQ(steps.records.back().tokens, 1008);
  EXPECT_DOUBLE_EQ(steps.records.back().step_time_s, 2);
  EXPECT_THAT(steps.warnings, Contains(HasSubstr("25% shorter")));
}

TEST(StepClock, GivesWayToALogWhoseStepHoldsSeveralUpdates) {
  Watched job;
  job.print("step,step_time_s");
  for (int count = 1; count <= 24; ++count) {
    job.tick(tick_of(count));
    if (count % 4 == 0) job.print(fmt::format("{},8", count / 4));
  }
  const StepLog steps = job.timed.finish();
  EXPECT_THAT(numbers_of(steps.records), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(steps.warnings, Contains(HasSubstr("6 steps while the optimizer made 24")));
}

TEST(StepClock, GivesWayOnceItFallsSilentAsUnderACudaGraph) {
  Watched job;
  job.print("step,step_time_s");
  for (int count = 1; count <= 20; ++count) {
    if (count <= 3) job.tick(tick_of(count));
    job.print(fmt::format("{},2", count));
  }
  EXPECT_EQ(job.timed.finish().records.size(), 20U);
}

TEST(StepClock, KeepsTimingAJobWhoseLinesABufferHoldsBack) {
  Watched job;
  job.print("step,step_time_s");
  for (int count = 1; count <= 60; ++count) {
    job.tick(tick_of(count));
    for (int step = count - 19; count % 20 == 0 && step <= count; ++step) {
      job.print(fmt::format("{},2", step));
    }
  }
  EXPECT_TRUE(job.timed.uses_clock());
  EXPECT_THAT(job.timed.finish().warnings, IsEmpty());
}

TEST(StepClock, TakesNoBarThatPreparesTheDataForSteps) {
  Watched job;
  job.tick({1, 990, false, "ready"});
  for (int done = 0; done <= 50; ++done) {
    job.read("rank 0",
             {2, 990 + 0.1 * done, true,
              fmt::format("{}%|##| {}/50 [00:0{}<00:01, 10.0it/s]", 2 * done, done, done / 10)});
  }
  ASSERT_THAT(job.output.log().records, testing::Not(IsEmpty()));
  EXPECT_THAT(job.timed.records(), IsEmpty());
  for (int count = 1; count <= 6; ++count) job.tick(tick_of(count));
  EXPECT_FALSE(job.timed.has_reached_total());
  const StepLog steps = job.timed.finish();
  EXPECT_THAT(numbers_of(steps.records), ElementsAre(2, 3, 4, 5, 6));
  EXPECT_EQ(steps.total_steps, std::nullopt);
}

TEST(JobOutput, TakesStepsOnlyFromTheFirstRankToPrintOne) {
  Watched job;
  job.print("step,step_time_s");
  for (int step = 1; step <= 3; ++step) {
    for (const char* rank : {"rank 1", "rank 0"}) job.print(fmt::format("{},2", step), rank);
  }
  EXPECT_THAT(numbers_of(job.timed.records()), ElementsAre(1, 2, 3));
  EXPECT_TRUE(job.output.prints_steps("a1", "rank 1"));
}

// Each step's tick, and every `interval` steps a line, before or after it.
std::vector<StepRecord> live_steps_of(int interval, bool line_first, int first_logged = 1) {
  Watched job;
  std::vector<StepRecord> told;
  const auto add = [&](const std::vector<StepRecord>& fresh) {
    told.insert(told.end(), fresh.begin(), fresh.end());
  };
  for (int count = 1; count <= 40; ++count) {
    const StepRecord logged{.step = first_logged - 1 + count, .steps = interval, .step_time_s = 2};
    const bool logs = count % interval == 0;
    if (logs && line_first) add(job.live.after({.logged = {logged}}));
    add(job.tick(tick_of(count, 7, -1)));
    if (logs && !line_first) add(job.live.after({.logged = {logged}}));
  }
  return told;
}

TEST(LiveSteps, TellsOfEachStepOnceWhateverTheLogsInterval) {
  for (const int interval : {1, 2, 10, 500}) {
    for (const bool line_first : {false, true}) {
      std::int64_t reached = 0;
      for (const StepRecord& record : live_steps_of(interval, line_first)) {
        EXPECT_EQ(record.step - record.steps, reached) << interval << line_first;
        reached = record.step;
      }
      EXPECT_EQ(reached, 40) << interval << line_first;
    }
  }
}

TEST(LiveSteps, TakesTheNumbersOfAResumedJobFromItsLog) {
  EXPECT_EQ(live_steps_of(10, false, 701).back().step, 740);
}

}  // namespace
}  // namespace shakedown::job
