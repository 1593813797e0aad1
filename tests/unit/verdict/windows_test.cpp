#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "made_runs.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using verdict::judge;

struct RunShape {
  int first_step = 1;
  int steps = 200;
  double step_s = 2;
  // Added to the first steps.
  std::vector<double> start_s;
  // Every so many steps, a pause of so many seconds.
  std::vector<std::pair<int, double>> pauses;
};

StepLog shaped_log(const RunShape& shape, double now_s) {
  StepLog log;
  for (int index = 0; index < shape.steps; ++index) {
    const int step = shape.first_step + index;
    const bool is_slow = index < std::ssize(shape.start_s);
    const double time_s = shape.step_s + (is_slow ? shape.start_s[log.records.size()] : 0);
    now_s += time_s;
    log.records.push_back({.step = step, .step_time_s = time_s, .timestamp_s = now_s});
    for (const auto& [every, pause_s] : shape.pauses) now_s += step % every == 0 ? pause_s : 0;
  }
  return log;
}

Evidence shaped_runs(const RunShape& baseline, const RunShape& candidate) {
  Evidence evidence{.plan = {.baseline = Placement{.name = baseline_name},
                             .candidate = {.name = candidate_name},
                             .finds_warmup = true}};
  for (const double start_s : {1000.25, 9000.25, 18000.25}) {
    add_run(evidence, baseline_name, shaped_log(baseline, start_s));
    add_run(evidence, candidate_name, shaped_log(candidate, start_s + 4000));
  }
  return evidence;
}

Outcome outcome_for(const RunShape& baseline, const RunShape& candidate) {
  return judge(shaped_runs(baseline, candidate)).verdict;
}

std::size_t found_warmup(const RunShape& baseline, const RunShape& candidate) {
  return judge(shaped_runs(baseline, candidate)).candidate.runs[0].warmup_records;
}

TEST(Warmup, ACompileStepDoesNotDiluteALoss) {
  Evidence evidence = shaped_runs({.steps = 100, .step_s = 1, .start_s = {90}},
                                  {.steps = 100, .step_s = 1.08, .start_s = {90}});
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_NEAR(judged.throughput_ratio->value, 1 / 1.08, 1e-9);
  EXPECT_THAT(*judged.window, HasSubstr("warm-up of 1 record"));
  evidence.plan.finds_warmup = false;
  EXPECT_EQ(judge(evidence).candidate.runs[0].records, 100U);
}

TEST(Warmup, HoldsEverySlowStepOfTheStartOnEitherSide) {
  EXPECT_EQ(found_warmup({}, {}), 0U);
  EXPECT_EQ(found_warmup({.start_s = {60, 9, 3, 1, 0.3}}, {}), 5U);
  EXPECT_EQ(found_warmup({}, {.start_s = {60, 0, 0, 0, 30}}), 5U);
  EXPECT_EQ(found_warmup({.start_s = std::vector(70, 0.5)}, {}), 70U);
}

TEST(Warmup, HoldsAPauseAfterTheFirstStep) {
  EXPECT_EQ(found_warmup({.first_step = 500, .pauses = {{500, 90}}}, {.first_step = 500}), 2U);
}

TEST(Warmup, HidesNoLongSlowStartOfTheCandidateAlone) {
  const Verdict judged = judge(shaped_runs({}, {.start_s = std::vector(60, 1.0)}));
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_THAT(judged.warnings, Contains(HasSubstr("--warmup 60")));
}

TEST(Warmup, CostsAShortRunItsP95OnlyForAGrossOutlier) {
  EXPECT_EQ(outcome_for({.steps = 20, .start_s = {0.3}}, {.steps = 20}), Outcome::accept);
  EXPECT_EQ(outcome_for({.steps = 21, .start_s = {60}}, {.steps = 20}), Outcome::accept);
  EXPECT_EQ(found_warmup({.steps = 20}, {.steps = 20, .start_s = {60}}), 1U);
}

TEST(EqualWindows, LengthAloneDecidesNothing) {
  EXPECT_EQ(outcome_for({.steps = 100, .start_s = {60}},
                        {.steps = 1000, .step_s = 2.18, .start_s = {60}}),
            Outcome::reject);
  EXPECT_EQ(outcome_for({.steps = 300, .start_s = {60}}, {.steps = 100, .start_s = {60}}),
            Outcome::accept);
}

TEST(EqualWindows, LeaveOutACheckpointThatOnlyTheLongerRunsReach) {
  const RunShape shorter{.steps = 199, .pauses = {{100, 56}}};
  const RunShape longer{.steps = 202, .pauses = {{100, 56}}};
  const Verdict judged = judge(shaped_runs(shorter, longer));
  EXPECT_EQ(judged.verdict, Outcome::accept);
  EXPECT_DOUBLE_EQ(judged.throughput_ratio->value, 1);
  EXPECT_THAT(*judged.window, HasSubstr("Up to 3 more were left out"));
  EXPECT_EQ(outcome_for(longer, {.steps = 199, .step_s = 2.2, .pauses = {{100, 56}}}),
            Outcome::reject);
}

TEST(EqualWindows, HideNoLossInWhatTheyLeaveOut) {
  EXPECT_EQ(outcome_for({.steps = 100}, {.steps = 400, .pauses = {{300, 600}}}),
            Outcome::inconclusive);
  Evidence evidence = shaped_runs({.steps = 100}, {.steps = 400});
  change_logs(evidence, candidate_name, [](StepLog& log) {
    for (std::size_t index = 200; index < 400; index += 5) log.records[index].step_time_s = 2.5;
    add_clock(log);
  });
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("not-comparable"));
}

TEST(EqualWindows, OneSidesCheckpointDecidesNothing) {
  const RunShape saving{.first_step = 401, .steps = 300, .pauses = {{500, 56}}};
  EXPECT_EQ(outcome_for(saving, {.steps = 300, .step_s = 2.16}), Outcome::inconclusive);
  EXPECT_EQ(outcome_for({.steps = 300}, saving), Outcome::inconclusive);
  EXPECT_EQ(outcome_for({.steps = 300}, {401, 300, 2.4, {}, saving.pauses}), Outcome::reject);
  const Verdict judged = judge(shaped_runs(saving, {.steps = 300}));
  EXPECT_EQ(judged.verdict, Outcome::accept);
  EXPECT_THAT(judged.unchecked, Contains("checkpoint_time"));
}

TEST(EqualWindows, ABriefEvaluationDoesNotDecideAShortWindow) {
  const RunShape plain{.steps = 100, .step_s = 0.1};
  EXPECT_EQ(outcome_for(plain, {451, 100, 0.1, {}, {{500, 1.2}}}), Outcome::inconclusive);
}

TEST(EqualWindows, AnEvaluationDoesNotStandForACheckpoint) {
  EXPECT_EQ(outcome_for({.first_step = 401, .steps = 300, .pauses = {{500, 56}}},
                        {.steps = 300, .step_s = 2.16, .pauses = {{200, 4}}}),
            Outcome::inconclusive);
}

TEST(EqualWindows, AnotherIntervalOfCheckpointsDecidesNothing) {
  EXPECT_EQ(outcome_for({.pauses = {{25, 10}}}, {.step_s = 2.2, .pauses = {{100, 10}}}),
            Outcome::inconclusive);
  EXPECT_EQ(outcome_for({.pauses = {{100, 10}}}, {.pauses = {{25, 10}}}), Outcome::inconclusive);
}

TEST(EqualWindows, SlowerCheckpointsStillReject) {
  for (const int first_step : {1, 26, 401}) {
    EXPECT_EQ(outcome_for({.pauses = {{50, 5}}}, {.first_step = first_step, .pauses = {{50, 30}}}),
              Outcome::reject);
    EXPECT_EQ(outcome_for({.pauses = {{50, 9}}}, {.first_step = first_step, .pauses = {{50, 9}}}),
              Outcome::accept);
  }
  EXPECT_EQ(outcome_for({}, {.pauses = {{150, 60}}}), Outcome::reject);
}

TEST(EqualWindows, RunsUnderATwentiethAsLongDecideNothing) {
  EXPECT_EQ(outcome_for({.steps = 30}, {.steps = 601}), Outcome::inconclusive);
  EXPECT_EQ(outcome_for({.steps = 601}, {.steps = 30}), Outcome::inconclusive);
  EXPECT_EQ(outcome_for({.steps = 600}, {.steps = 30}), Outcome::accept);
  // In the same time, that is how slow it is.
  EXPECT_EQ(outcome_for({.steps = 750}, {.steps = 30, .step_s = 50}), Outcome::reject);
}

TEST(EqualWindows, ACopyOfABaselineRunIsNoCandidate) {
  Evidence evidence = shaped_runs({.start_s = {0.01, 0.02, 0.03, 0.04}}, {});
  evidence.runs[1].log = evidence.runs[0].log;
  EXPECT_THAT(judge(evidence).reasons[0].text, HasSubstr("on both sides"));
  EXPECT_EQ(judge(evidence).verdict, Outcome::inconclusive);
}

}  // namespace
}  // namespace shakedown::test
