
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tune/options.h"

namespace shakedown::test {
namespace {

std::vector<std::string> knob_names(const tune::Diagnosis& diagnosis, bool of_baseline = false) {
  std::vector<std::string> names;
  for (const tune::Knob& knob : tune::nccl_knobs(diagnosis)) {
    if (!of_baseline || !knob.on_baseline.empty()) names.push_back(knob.name);
  }
  return names;
}

TEST(TuneKnobs, FollowTheTransportOfEachSide) {
  using testing::ElementsAre;
  const tune::Diagnosis across_zones{"socket", "efa"};

  EXPECT_THAT(knob_names(across_zones),
              ElementsAre("sockets and threads", "channels", "buffers", "algorithm"));
  EXPECT_THAT(knob_names(across_zones, true), ElementsAre("channels", "buffers", "algorithm"));
  EXPECT_EQ(knob_names({"infiniband"}).front(), "queue pairs");
  EXPECT_TRUE(knob_names({}).empty());
}

TEST(TuneKnobs, FollowTheCause) {
  EXPECT_EQ(knob_names({"socket", {}, verdict::CauseKind::latency}).front(), "algorithm");
  EXPECT_TRUE(knob_names({"socket", {}, verdict::CauseKind::storage}).empty());
}

TEST(TuneKnobs, KnowEverySpellingThatForcesLL128) {
  for (const char* value : {"LL128", "ll128", "LL,LL128", "^LL", "Simple;allreduce:LL128"}) {
    EXPECT_TRUE(tune::can_corrupt_data("NCCL_PROTO", value)) << value;
  }
  for (const char* value : {"Simple", "LL", "^LL128", "LL,Simple;allreduce:^LL128"}) {
    EXPECT_FALSE(tune::can_corrupt_data("NCCL_PROTO", value)) << value;
  }
  EXPECT_TRUE(tune::can_corrupt_data("OFI_NCCL_GDR_FLUSH_DISABLE", "1"));
}

TEST(TuneKnobs, WarnOfVariablesThatCannotReachTheRanks) {
  const tune::Space space{{{"MODE", {{{{"MODE", "a"}}}}}}};
  const auto warnings = [&](const std::string& command) {
    return tune::delivery_warnings({.work = command}, space).size();
  };

  EXPECT_EQ(warnings("MODE=b python train.py"), 1);
  EXPECT_EQ(warnings("mpirun python train.py"), 1);
  EXPECT_EQ(warnings("mpirun -x MODE python train.py"), 0);
}

}  // namespace
}  // namespace shakedown::test
