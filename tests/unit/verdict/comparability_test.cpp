#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "made_runs.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using verdict::judge;

TEST(Comparability, BlocksOnADifferenceWithinASideUntilItIsAllowed) {
  Evidence evidence = equal_runs();
  for (JobRun& run : evidence.runs) run.log.settings[setting::gradient_accumulation] = "4";
  evidence.runs[1].log.settings[setting::gradient_accumulation] = "8";
  const Verdict judged = judge(evidence);
  EXPECT_THAT(codes_of(judged), ElementsAre("not-comparable"));
  EXPECT_THAT(judged.differs, ElementsAre("gradient_accumulation"));
  EXPECT_EQ(judged.differences[0].baseline, "4 and 8");

  evidence.plan.policy.allow = {"gradient-accumulation"};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(Comparability, LeavesASettingUncheckedUnlessEveryRunShowsIt) {
  Evidence evidence = equal_runs();
  change_logs(evidence, baseline_name, [](StepLog& log) { log.settings["precision"] = "bf16"; });
  EXPECT_THAT(judge(evidence).unchecked, Contains("precision"));
  evidence.plan.baseline->settings = evidence.plan.candidate.settings = {{"precision", "bfloat16"}};
  EXPECT_THAT(judge(evidence).unchecked, Not(Contains("precision")));
  EXPECT_THAT(judge(evidence).differs, IsEmpty());
}

TEST(Comparability, SeesTheRecipeAndTheRankMaps) {
  Evidence evidence = equal_runs();
  evidence.plan.baseline->settings = {{setting::data_snapshot, "may"}};
  evidence.plan.candidate.settings = {{setting::data_snapshot, "june"}};
  for (JobRun& run : evidence.runs) run.ranks.resize(run.placement == baseline_name ? 8 : 16);
  EXPECT_THAT(judge(evidence).differs, ElementsAre("data_snapshot", "world_size"));
}

TEST(Comparability, TakesOneWarmUpDurationAsTheSameWarmUp) {
  Evidence evidence = equal_runs();
  evidence.runs[3].warmup_records = 2;
  EXPECT_THAT(judge(evidence).differs, ElementsAre("warmup"));
  evidence.plan.baseline->settings = evidence.plan.candidate.settings = {{"warmup", "10min"}};
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
}

TEST(Comparability, ComparesTheDistributionOfTokensAndNotTheirOrder) {
  Evidence evidence = equal_runs(200);
  const auto spread_tokens = [&](const std::string& side, double width, std::int64_t stride) {
    change_logs(evidence, side, [&](StepLog& log) {
      for (StepRecord& record : log.records) {
        record.tokens = 4000 + width * (static_cast<double>(record.step * stride % 101) - 50);
      }
    });
  };
  spread_tokens(baseline_name, 60, 7);
  spread_tokens(candidate_name, 60, 31);
  EXPECT_THAT(judge(evidence).differs, IsEmpty());
  spread_tokens(candidate_name, 0, 31);
  EXPECT_THAT(judge(evidence).differs, ElementsAre("sequence_length"));
}

TEST(Comparability, OnlyReportsAVariableOfCommunication) {
  Evidence evidence = equal_runs();
  evidence.plan.candidate.env = {{"NCCL_NET", "Socket"}, {"FI_PROVIDER", "tcp"}};
  const Verdict judged = judge(evidence);
  EXPECT_EQ(judged.verdict, Outcome::accept);
  EXPECT_EQ(judged.differences[1].setting, "env.NCCL_NET");
  EXPECT_THAT(judged.differs, IsEmpty());
}

TEST(Comparability, BlocksOnAnyOtherVariableUntilItIsAllowed) {
  for (const std::string name : {"GRAD_ACCUM", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"}) {
    Evidence evidence = equal_runs();
    evidence.plan.baseline->env = {{name, "2"}};
    EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("not-comparable"));
    EXPECT_THAT(judge(evidence).differs, ElementsAre("env." + name));
    EXPECT_THAT(*judge(evidence).next_step, HasSubstr("--allow env." + name));
    for (const std::string& typed : {name, "env." + name}) {
      evidence.plan.policy.allow = {typed};
      EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
    }
  }
}

}  // namespace
}  // namespace shakedown::test
