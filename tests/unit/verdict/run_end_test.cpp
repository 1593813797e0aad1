#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>

#include "made_runs.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using verdict::judge;

Evidence runs_with_total(std::int64_t total) {
  Evidence evidence = equal_runs(100);
  for (JobRun& run : evidence.runs) run.log.total_steps = total;
  return evidence;
}

Evidence piloted_runs(RunEnd end, std::optional<std::int64_t> total = std::nullopt) {
  Evidence evidence = equal_runs(100);
  for (JobRun& run : evidence.runs) {
    run.duration_s = 100;
    run.log.end = end;
    run.log.total_steps = total;
  }
  return evidence;
}

TEST(RunEnd, AStopShortOfTheTotalIsAFailureUntilItIsExplained) {
  Evidence evidence = runs_with_total(100);
  EXPECT_THAT(judge(evidence).unchecked, Not(Contains("planned_end")));
  evidence.runs[4].log.records.resize(60);
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_THAT(judged.reasons[0].text, HasSubstr("step 60 of 100"));
  EXPECT_EQ(judged.candidate.runs[0].records, 100U);
  evidence.plan.policy.explanations = {{"candidate:2", "we stopped it"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(RunEnd, ACandidateThatAlwaysStopsAtOneStepFailsAndABaselineDecidesNothing) {
  for (const std::string& side : {baseline_name, candidate_name}) {
    Evidence evidence = runs_with_total(100);
    change_logs(evidence, side, [](StepLog& log) {
      log.records.resize(60);
      log.end = RunEnd::clean_exit;
    });
    EXPECT_EQ(judge(evidence).verdict,
              side == baseline_name ? Outcome::inconclusive : Outcome::reject);
  }
}

TEST(RunEnd, RunsThatWereAllStoppedAtOneStepAreSound) {
  EXPECT_EQ(judge(runs_with_total(9000)).verdict, Outcome::accept);
}

TEST(RunEnd, RunsThatStepUntilATimeLimitAreSound) {
  Evidence evidence = runs_with_total(9000);
  for (JobRun& run : evidence.runs) {
    run.log.records.resize(90 + static_cast<std::size_t>(run.repetition));
    run.log.end = RunEnd::time_limit;
  }
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(RunEnd, AShortRunThatMayHaveHungUntilItsTimeLimitBarsAnAccept) {
  Evidence evidence = runs_with_total(9000);
  for (JobRun& run : evidence.runs) {
    run.log.end = RunEnd::time_limit;
    run.log.may_have_hung = true;
  }
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  change_logs(evidence, candidate_name, [](StepLog& log) { log.records.resize(40); });
  EXPECT_THAT(codes_of(judge(evidence)), Contains("unfinished"));
}

TEST(RunEnd, TheLastLineMayComeALogIntervalBeforeTheTotal) {
  Evidence evidence = runs_with_total(105);
  evidence.plan.policy.allow = {"p95"};
  evidence.runs[5].log.records.resize(90);
  evidence.runs[5].log.records.push_back({.step = 100, .steps = 10, .step_time_s = 1});
  for (std::size_t index = 0; index < 5; ++index) evidence.runs[index].log.end = RunEnd::total;
  evidence.runs[0].log = steady_log(1, 105);
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(RunEnd, WithoutATotalARunShortOfItsLikeBarsAnAccept) {
  Evidence evidence = equal_runs(100);
  EXPECT_THAT(judge(evidence).unchecked, Contains("planned_end"));
  evidence.runs[4].log.records.resize(90);
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("unfinished"));
  evidence.runs[4].log.end = RunEnd::clean_exit;
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(RunEnd, APilotsExitWith0ShortOfTheOtherRunsIsAFailure) {
  Evidence evidence = piloted_runs(RunEnd::window);
  change_logs(evidence, candidate_name, [](StepLog& log) {
    log.records.resize(99);
    log.end = RunEnd::clean_exit;
  });
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
}

TEST(RunEnd, APilotsJobThatAlwaysEndsCleanlyIsSoundUnlessItsTotalSaysOtherwise) {
  const Verdict judged = judge(piloted_runs(RunEnd::clean_exit));
  EXPECT_EQ(judged.verdict, Outcome::accept);
  EXPECT_THAT(judged.unchecked, Contains("planned_end"));
  EXPECT_EQ(judge(piloted_runs(RunEnd::clean_exit, 100)).verdict, Outcome::accept);
  EXPECT_EQ(judge(piloted_runs(RunEnd::clean_exit, 500)).verdict, Outcome::inconclusive);
}

TEST(RunEnd, SaysHowRareAFailureTheRunsCouldHaveMissed) {
  Evidence evidence = equal_runs(100);
  EXPECT_EQ(judge(evidence).missed_failure_interval, Seconds{100});
  evidence.runs[3].log.failures = {{"crash", "exit 1"}};
  EXPECT_FALSE(judge(evidence).missed_failure_interval);
}

}  // namespace
}  // namespace shakedown::test
