#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "made_runs.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using verdict::judge;

RunSummary summary_of(const StepLog& log, std::size_t warmup_records = 0) {
  Evidence evidence;
  add_run(evidence, candidate_name, log);
  evidence.runs[0].warmup_records = warmup_records;
  return judge(evidence).candidate.runs[0];
}

TEST(Throughput, RejectsStallsThatNoPercentileShows) {
  Evidence evidence = equal_runs(100);
  change_logs(evidence, candidate_name, [](StepLog& log) {
    for (std::size_t index = 0; index < 100; index += 25) log.records[index].step_time_s = 10;
  });
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_DOUBLE_EQ(judged.throughput_ratio->value, 100.0 / 136);
  EXPECT_DOUBLE_EQ(judged.p95_ratio->value, 1);
}

TEST(Throughput, RejectsCheckpointsThatOnlyTheTimestampsShow) {
  Evidence evidence = equal_runs();
  change_logs(evidence, baseline_name, [](StepLog& log) { add_clock(log); });
  change_logs(evidence, candidate_name, [](StepLog& log) { add_clock(log, 10.0 / 9); });
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_NEAR(judged.throughput_ratio->value, 0.9, 1e-9);
}

TEST(Throughput, CountsTheFirstRecordsTimeOnceAndTheWarmUpNever) {
  StepLog log = steady_log(2, 10);
  log.records[0].step_time_s = 12;
  add_clock(log, 10);
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 10.0 / 40);
  EXPECT_DOUBLE_EQ(*summary_of(log, 1).throughput_per_s, 9.0 / 28);
}

TEST(Throughput, CountsEachStepsWorkOnce) {
  const StepLog log{.records = {{.step = 1, .step_time_s = 1},
                                {.step = 2, .step_time_s = 1, .skipped = 1},
                                {.step = 3, .step_time_s = 1, .failed = 1},
                                {.step = 2, .step_time_s = 1, .retried = 1},
                                {.step = 3, .step_time_s = 1, .retried = 1}}};
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 3.0 / 5);
}

TEST(Throughput, WeighsAnAveragedRecordByItsStepsAndTakesNoPercentileFromIt) {
  StepLog log = steady_log(1);
  log.records.push_back({.step = 50, .steps = 10, .step_time_s = 6});
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 0.5);
  EXPECT_FALSE(summary_of(log).step_time_s->p95);
}

TEST(Throughput, IgnoresTheClockOfASampledLog) {
  StepLog log = steady_log(2);
  add_clock(log, 100);
  log.sampled = true;
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 0.5);
}

TEST(Throughput, DoesNotTakeLostLinesForLostTime) {
  StepLog log = steady_log(2);
  add_clock(log);
  log.records.erase(log.records.begin() + 5, log.records.begin() + 15);
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 0.5);
}

TEST(Throughput, SurvivesAClockThatIsSetBack) {
  StepLog log = steady_log(2);
  add_clock(log);
  for (std::size_t index = 20; index < 40; ++index) *log.records[index].timestamp_s -= 3600;
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 0.5);
}

TEST(Throughput, FallsBackToStepTimesWhenOutputCameInBursts) {
  Evidence evidence = equal_runs();
  for (JobRun& run : evidence.runs) add_clock(run.log);
  for (StepRecord& record : evidence.runs[3].log.records) {
    record.timestamp_s = record.step <= 25 ? 25.5 : 40.5;
  }
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::accept);
  EXPECT_EQ(name_of(judged.baseline->runs[0].time_basis), "step-times");
  EXPECT_THAT(judged.warnings, Contains(HasSubstr("buffered output")));
}

TEST(Throughput, KeepsTheClockThroughOneHiccup) {
  StepLog log = steady_log(1);
  add_clock(log, 1);
  for (std::size_t index = 12; index < 18; ++index) {
    log.records[index].timestamp_s = log.records[18].timestamp_s;
  }
  EXPECT_DOUBLE_EQ(*summary_of(log).throughput_per_s, 40.0 / 44);
}

TEST(Throughput, TrustsWholeSecondsOverAShortRunOnlyWhereTheyShowALoss) {
  const auto basis_with_pause = [](double pause_s) {
    StepLog log = steady_log(0.7);
    add_clock(log, pause_s);
    for (StepRecord& record : log.records) record.timestamp_s = std::floor(*record.timestamp_s);
    return name_of(summary_of(log).time_basis);
  };
  EXPECT_EQ(basis_with_pause(0), "step-times");
  EXPECT_EQ(basis_with_pause(1), "wall");
}

TEST(Throughput, NeverDividesWallTimeByStepTimes) {
  Evidence evidence = equal_runs();
  change_logs(evidence, candidate_name, [](StepLog& log) { add_clock(log, 2); });
  EXPECT_DOUBLE_EQ(judge(evidence).throughput_ratio->value, 1);
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("not-comparable"));
  evidence.plan.policy.allow = {"clock"};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(Throughput, NeverDividesTokensBySteps) {
  Evidence evidence = equal_runs();
  change_logs(evidence, candidate_name, [](StepLog& log) {
    for (StepRecord& record : log.records) record.tokens = 4096;
  });
  const Verdict judged = judge(evidence);
  EXPECT_EQ(name_of(judged.work_unit), "steps");
  EXPECT_DOUBLE_EQ(judged.throughput_ratio->value, 1);
  EXPECT_THAT(judged.warnings, Contains(HasSubstr("Only some runs count their tokens")));
}

}  // namespace
}  // namespace shakedown::test
