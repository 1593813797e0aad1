#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "made_runs.h"
#include "verdict/drill_phases.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Steps `first` to `last`, of which the first begins at `from_s`.
std::vector<verdict::SeenStep> steps_seen(int first, int last, double from_s, double step_s) {
  std::vector<verdict::SeenStep> steps;
  for (int step = first; step <= last; ++step) {
    from_s += step_s;
    steps.push_back({from_s, step, 1, step_s, 5000 + from_s});
  }
  return steps;
}

DrillResult phases_of(const verdict::DrillTimeline& timeline) {
  DrillResult result;
  verdict::time_phases(timeline, {}, result);
  return result;
}

TEST(DrillPhases, FollowOneAnotherUntilTheFirstNewStepAtTheFormerPace) {
  const DrillResult drill = phases_of({.before = steps_seen(1, 10, -10.5, 1),
                                       .after = steps_seen(8, 20, 30, 1),
                                       .detected_s = 0.25,
                                       .torn_down_s = 2,
                                       .replaced_s = 10});
  EXPECT_EQ(drill.detect_s, 0.25);
  EXPECT_EQ(drill.teardown_s, 1.75);
  EXPECT_EQ(drill.replace_s, 8);
  EXPECT_EQ(drill.restore_s, 20);
  EXPECT_EQ(drill.recover_s, 4);
  EXPECT_EQ(drill.total_s, 34);
  EXPECT_EQ(drill.lost_steps, 3);
  EXPECT_EQ(drill.job_log_gap_s, 31.5);
}

TEST(DrillPhases, LeaveReplacementUnknownForARestartInPlace) {
  const DrillResult drill = phases_of({.before = steps_seen(1, 10, -10, 1),
                                       .after = steps_seen(11, 20, 6, 1),
                                       .detected_s = 1,
                                       .torn_down_s = 2});
  EXPECT_EQ(drill.replace_s, std::nullopt);
  EXPECT_EQ(drill.restore_s, 4);
  EXPECT_EQ(drill.total_s, 7);
  EXPECT_EQ(drill.lost_steps, 0);
}

TEST(DrillPhases, GiveNoTotalToAJobThatStaysSlowButForOneStep) {
  verdict::DrillTimeline timeline{.before = steps_seen(1, 10, -10, 1),
                                  .after = steps_seen(11, 40, 5, 1.2)};
  timeline.after[7].step_time_s = 1;
  const DrillResult drill = phases_of(timeline);
  EXPECT_EQ(drill.total_s, std::nullopt);
  EXPECT_EQ(drill.recover_s, std::nullopt);
  EXPECT_EQ(drill.step_after_s, 1.2);
}

TEST(DrillPhases, CountLostStepsInALogOfEveryTenthStep) {
  verdict::DrillTimeline timeline{.before = {{-1, 50, 10, 1}}, .after = {{30, 40, 10, 1}}};
  const DrillResult drill = phases_of(timeline);
  EXPECT_EQ(drill.lost_steps, 20);
  EXPECT_EQ(drill.restore_s, 20);
}

TEST(DrillPhases, DoNotTakeAStepThatWasUnderWayForTheJobsOwnRecovery) {
  verdict::DrillTimeline timeline{.before = steps_seen(1, 10, -10.5, 1),
                                  .after = steps_seen(12, 20, 8, 1)};
  timeline.after.insert(timeline.after.begin(), {0.5, 11, 1, 1});
  verdict::split_at_own_restart(timeline);
  EXPECT_TRUE(verdict::shows_a_restart(timeline));
  EXPECT_EQ(phases_of(timeline).total_s, 9);

  verdict::DrillTimeline unbroken{.before = steps_seen(1, 10, -10.5, 1),
                                  .after = steps_seen(11, 20, -0.5, 1)};
  verdict::split_at_own_restart(unbroken);
  EXPECT_FALSE(verdict::shows_a_restart(unbroken));
}

TEST(DrillPhases, ShowNoRestartWithoutAStepBeforeTheFault) {
  verdict::DrillTimeline timeline{.after = steps_seen(1, 10, 8, 1)};
  verdict::split_at_own_restart(timeline);
  EXPECT_FALSE(verdict::shows_a_restart(timeline));
}

DrillResult drill_taking(const std::string& placement, std::optional<double> total_s) {
  return {.placement = placement,
          .outcome = total_s ? DrillOutcome::recovered : DrillOutcome::failed,
          .total_s = total_s};
}

Evidence drilled(std::vector<DrillResult> drills) {
  Evidence evidence = equal_runs();
  evidence.plan.drill = true;
  evidence.plan.policy.max_recovery_s = 60;
  evidence.drills = std::move(drills);
  return evidence;
}

TEST(DrillRule, AcceptsARecoveryWithinThePolicyWithoutDrillingTheBaseline) {
  const Evidence evidence = drilled({drill_taking(candidate_name, 60)});
  EXPECT_EQ(verdict::judge(evidence).verdict, Outcome::accept);
  EXPECT_EQ(verdict::next_side_to_drill(evidence), std::nullopt);
}

TEST(DrillRule, RejectsAFailedOrSlowCandidateOnlyIfTheBaselinePasses) {
  for (const std::optional<double> total_s : {std::optional<double>(), std::optional(61.0)}) {
    Evidence evidence = drilled({drill_taking(candidate_name, total_s)});
    EXPECT_EQ(verdict::judge(evidence).verdict, Outcome::inconclusive);
    EXPECT_EQ(verdict::next_side_to_drill(evidence), baseline_name);

    evidence.drills.push_back(drill_taking(baseline_name, 30));
    EXPECT_EQ(verdict::judge(evidence).verdict, Outcome::reject);
    EXPECT_THAT(codes_of(verdict::judge(evidence)), ElementsAre("drill"));

    evidence.drills.back() = drill_taking(baseline_name, total_s);
    const Verdict both_fail = verdict::judge(evidence);
    EXPECT_EQ(both_fail.verdict, Outcome::inconclusive);
    EXPECT_THAT(both_fail.reasons.at(0).text, HasSubstr("The job is at fault"));
  }
}

TEST(DrillRule, NeverPassesADrillThatHasNotRunNorAddsRunsForIt) {
  Evidence evidence = drilled({});
  evidence.plan.policy.max_recovery_s.reset();
  const Verdict judged = verdict::judge(evidence);
  EXPECT_EQ(judged.plain_verdict, Outcome::inconclusive);
  EXPECT_THAT(codes_of(judged), ElementsAre("drill-not-run"));
  EXPECT_FALSE(verdict::more_runs_could_decide(judged));

  evidence.runs = steady_runs({1, 1.05, 0.95}, {1, 1.08, 0.97}).runs;
  EXPECT_TRUE(verdict::more_runs_could_decide(verdict::judge(evidence)));
}

TEST(DrillRule, DoesNotMeetALimitOnRecoveryWithoutADrill) {
  Evidence evidence = drilled({});
  evidence.plan.drill = false;
  EXPECT_EQ(verdict::judge(evidence).verdict, Outcome::inconclusive);
}

}  // namespace
}  // namespace shakedown::test
