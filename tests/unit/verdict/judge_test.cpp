#include "verdict/judge.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "made_runs.h"

namespace shakedown::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using verdict::judge;
using verdict::more_runs_could_decide;

TEST(Judge, AcceptsEqualRunsWithBoundsNoNarrowerThanTheFloor) {
  const Verdict judged = judge(equal_runs());
  EXPECT_EQ(judged.verdict, Outcome::accept);
  EXPECT_THAT(judged.reasons, IsEmpty());
  // exp(-t(0.95, 4) * 0.001 * sqrt(2/3))
  EXPECT_NEAR(*judged.throughput_ratio->low, 0.998261, 1e-6);
}

TEST(Judge, GivesWelchBoundsAroundTheMeanLogarithm) {
  const Estimate ratio = *judge(steady_runs({1, 1.02, 0.99}, {1.1, 1.04, 1.2, 1.06})).p95_ratio;
  EXPECT_DOUBLE_EQ(ratio.value, 1.08);
  EXPECT_NEAR(*ratio.low, 1.019178, 1e-5);
  EXPECT_NEAR(*ratio.high, 1.175934, 1e-5);
}

TEST(Judge, IsInconclusiveWhereOnlyThePlainRuleAccepts) {
  Evidence evidence = steady_runs({1, 1.02, 0.98}, {1.04, 1.07, 1.01});
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::inconclusive);
  EXPECT_EQ(judged.plain_verdict, Outcome::accept);
  EXPECT_THAT(codes_of(judged), ElementsAre("too-noisy"));
  EXPECT_THAT(*judged.next_step, HasSubstr("more runs"));
  EXPECT_TRUE(more_runs_could_decide(judged));

  evidence.plan.policy.rule = JudgingRule::plain;
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  EXPECT_THAT(judge(evidence).reasons, IsEmpty());
}

TEST(Judge, RejectsOnlyWhenTheWholeIntervalFails) {
  const Verdict judged = judge(steady_runs({1, 1.01, 0.99}, {1.06, 1.07, 1.05}));
  EXPECT_EQ(judged.verdict, Outcome::inconclusive);
  EXPECT_EQ(judged.plain_verdict, Outcome::reject);
  EXPECT_EQ(judge(steady_runs({1, 1.01, 0.99}, {1.08, 1.09, 1.07})).verdict, Outcome::reject);
}

TEST(Judge, NeedsThreeRunsASideEvenForAClearLoss) {
  const Verdict judged = judge(steady_runs({1, 1}, {2, 2, 2}));
  EXPECT_EQ(judged.verdict, Outcome::inconclusive);
  EXPECT_THAT(codes_of(judged), ElementsAre("too-few-repetitions", "throughput", "p95"));
}

TEST(Judge, LetsOnlyThroughputDecideWhenThePercentileIsUnknown) {
  Evidence evidence = equal_runs(19);
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("too-few-steps"));
  EXPECT_FALSE(more_runs_could_decide(judge(evidence)));
  evidence.plan.policy.allow = {"p95"};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  EXPECT_EQ(judge(steady_runs({1, 1, 1}, {2, 2, 2}, 19)).verdict, Outcome::reject);
}

TEST(Judge, WaivesNoPercentileThatIsKnown) {
  Evidence evidence = equal_runs();
  evidence.plan.policy.allow = {"p95"};
  change_logs(evidence, candidate_name, [](StepLog& log) {
    for (const std::size_t index : {3U, 13U, 23U}) log.records[index].step_time_s = 1.3;
  });
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("p95"));
}

TEST(Judge, RejectsAFailureThatOnlyTheCandidateHasUntilItIsExplained) {
  Evidence evidence = equal_runs();
  evidence.runs[4].log.failures = {{"hang", "no step for 10 min"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("failures"));

  evidence.plan.policy.explanations = {{"candidate:1", "another run"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
  evidence.plan.policy.explanations = {{"candidate:2", "we filled the disk"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  EXPECT_EQ(judge(evidence).candidate.runs[1].explanation, "we filled the disk");
}

TEST(Judge, DecidesNothingAgainstAFailingBaseline) {
  Evidence evidence = steady_runs({1, 1, 1}, {2, 2, 2});
  evidence.runs[0].log.failures = evidence.runs[3].log.failures = {{"crash", "exit 1"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::inconclusive);
  EXPECT_FALSE(more_runs_could_decide(judge(evidence)));
}

TEST(Judge, RejectsACandidateThatAlwaysCrashesBeforeItsFirstStep) {
  Evidence evidence = equal_runs();
  change_logs(evidence, candidate_name, [](StepLog& log) {
    log = {.failures = {{"crash", "exit 1"}}};
  });
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
  EXPECT_FALSE(judge(evidence).throughput_ratio);
}

TEST(Judge, DoesNotCountAnExplainedRunWithoutStepsAsARepetition) {
  Evidence evidence = equal_runs();
  evidence.runs[5].log = {.failures = {{"crash", "exit 1"}}};
  evidence.plan.policy.explanations = {{"candidate:3", "a typing slip"}};
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("too-few-repetitions"));
}

TEST(Judge, IsInconclusiveBehindAGate) {
  Evidence evidence{.plan = {.baseline = Placement{}},
                    .gate = Gate{"net", "b2 is down", "mend b2"}};
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::inconclusive);
  EXPECT_EQ(name_of(judged.reasons[0].code), "gate");
  EXPECT_EQ(judged.next_step, "mend b2");
  EXPECT_FALSE(more_runs_could_decide(judged));
}

TEST(Judge, HoldsALonePlacementAgainstItsTarget) {
  Evidence evidence = steady_runs({}, {1, 1.01, 0.99});
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("no-target"));
  evidence.plan.policy.min_samples_per_s = 60;
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("work-unknown"));
  evidence.plan.candidate.settings = {{setting::global_batch, "64"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  evidence.plan.policy.min_samples_per_s = 64.2;
  EXPECT_EQ(judge(evidence).verdict, Outcome::inconclusive);
  evidence.plan.policy.min_samples_per_s = 70;
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
}

TEST(Judge, AddsATargetToTheRatios) {
  Evidence evidence = equal_runs();
  evidence.plan.candidate.settings = {{setting::global_batch, "4"},
                                      {setting::sequence_length, "25"}};
  evidence.plan.policy.min_tokens_per_s = 101;
  EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
  EXPECT_DOUBLE_EQ(judge(evidence).tokens_per_s->value, 100);
}

TEST(Looks, RejectEarlyOnlyIfTheWholeIntervalFails) {
  Evidence evidence = steady_runs({1, 1.01, 0.99}, {1.06, 1.07, 1.05});
  evidence.plan.looks = {3, 6, 12};
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::inconclusive);
  EXPECT_EQ(judged.confidence, 0.97);
  EXPECT_EQ(judged.next_step,
            "Go on to 6 runs a side with pilot --resume, and raise the recipe's job.budget if it "
            "is spent.");
  EXPECT_TRUE(more_runs_could_decide(judged));
}

TEST(Looks, DecideNothingBetweenTwoOfThem) {
  Evidence evidence = steady_runs({1, 1, 1, 1}, {1, 1, 1});
  evidence.plan.looks = {3, 6};
  EXPECT_THAT(codes_of(judge(evidence)), Contains("too-few-repetitions"));
  evidence.runs = steady_runs({1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1}).runs;
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  EXPECT_DOUBLE_EQ(judge(evidence).confidence, 0.965);
  evidence.plan.looks = {3, 6, 12};
  EXPECT_DOUBLE_EQ(judge(evidence).confidence, 0.99);
}

}  // namespace
}  // namespace shakedown::test
