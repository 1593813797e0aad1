#include "checkpoints/host/changes.h"
#include "checkpoints/host/order.h"
#include "core/json.h"
#include "os/files.h"
#include "support/support.h"

namespace shakedown::checkpoints {
namespace {

using testing::ElementsAre;

class CheckpointFolder : public testing::Test {
 protected:
  // "PATH" or "PATH:CONTENT", each a second after the one before.
  void make(const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      const std::size_t colon = file.find(':');
      const os::Path path = folder_.path() / file.substr(0, colon);
      os::write_file_atomically(path, colon == std::string::npos ? "data" : file.substr(colon + 1));
      std::filesystem::last_write_time(path, clock_ += std::chrono::seconds{1});
    }
  }
  CheckpointList list(const LayoutRules& rules = {}) const {
    return recognise_checkpoints(survey_folder(folder_.path(), true), rules);
  }
  std::vector<std::string> states(const LayoutRules& rules = {}) const {
    std::vector<std::string> found;
    for (const Checkpoint& each : list(rules)) {
      found.push_back(each.name + " " + Json(each.state).get<std::string>());
    }
    return found;
  }
  std::string pointer(const std::string& name) const { return read_pointer(folder_.path() / name); }

  test::TemporaryFolder folder_;
  std::filesystem::file_time_type clock_ = std::filesystem::file_time_type::clock::now();
};

TEST_F(CheckpointFolder, OrdersByStepAndLeavesLogsOut) {
  make({"step-10/_SUCCESS", "step-9/_SUCCESS", "step-11/state.pt", "steps.csv", "rank0.log",
        "tensorboard/events.1", "config.yaml", "pid-3"});
  EXPECT_THAT(states(), ElementsAre("step-9 finished", "step-10 finished", "step-11 unfinished"));
}

TEST_F(CheckpointFolder, TakesAMarkerBesideAFile) {
  make({"ckpt_1.pt", "ckpt_1.pt.done", "ckpt_2.pt", "ckpt_2.done", "ckpt_3.pt"});
  EXPECT_THAT(states(),
              ElementsAre("ckpt_1.pt finished", "ckpt_2.pt finished", "ckpt_3.pt unfinished"));
}

TEST_F(CheckpointFolder, DoesNotTrustAMarkerUnderATemporaryName) {
  make({"step-4.tmp/COMPLETE"});
  EXPECT_THAT(states(), ElementsAre("step-4.tmp unfinished"));
}

TEST_F(CheckpointFolder, TakesAFinalNameForFinishedOnlyWhenTold) {
  make({"step-1.pt", "step-2.pt.tmp"});
  EXPECT_THAT(states(), ElementsAre("step-1.pt unknown", "step-2.pt.tmp unfinished"));
  EXPECT_THAT(states({.renamed = true}),
              ElementsAre("step-1.pt finished", "step-2.pt.tmp unfinished"));
}

TEST_F(CheckpointFolder, DoesNotTakeAFolderOfCheckpointsForOne) {
  make({"run1/step-1/.metadata", "run1/step-2/COMPLETE"});
  EXPECT_THAT(states(), ElementsAre("run1 unknown"));
}

TEST_F(CheckpointFolder, GoesByMegatronsPointerThoughTheShardsAreWhole) {
  make({"iter_0000010/.metadata", "iter_0000020/.metadata", megatron_pointer + ":20\n",
        "iter_0000030/.metadata"});
  EXPECT_THAT(states(), ElementsAre("iter_0000010 finished", "iter_0000020 finished",
                                    "iter_0000030 unfinished"));
}

TEST_F(CheckpointFolder, KnowsMegatronsFirstCheckpointAndItsRelease) {
  make({"release/mp_rank_00/model.pt", "iter_0000010/mp_rank_00/model.pt"});
  EXPECT_THAT(states(), ElementsAre("release unknown", "iter_0000010 unfinished"));
  make({megatron_pointer + ":release"});
  EXPECT_THAT(states(), ElementsAre("release finished", "iter_0000010 unfinished"));
}

TEST_F(CheckpointFolder, ReadsAnEmptyPointerAsNamingTheLastWritten) {
  make({"global_step30/a.pt", "global_step10/a.pt", "global_step20/a.pt", "latest:"});
  EXPECT_THAT(states(), ElementsAre("global_step10 finished", "global_step20 finished",
                                    "global_step30 unfinished"));
}

TEST_F(CheckpointFolder, DoubtsASmallerOneThatThePointerHasPassed) {
  make({"global_step1/a.pt", "global_step2/a.pt", "global_step2/b.pt", "latest:global_step2"});
  EXPECT_THAT(states(), ElementsAre("global_step1 unknown", "global_step2 finished"));
}

TEST_F(CheckpointFolder, KnowsOrbaxByItsNames) {
  make({"100/default/d", "200.orbax-checkpoint-tmp-17/default/d", "300.orbax-checkpoint-tmp/d"});
  EXPECT_THAT(states(), ElementsAre("100 finished", "200.orbax-checkpoint-tmp-17 unfinished",
                                    "300.orbax-checkpoint-tmp unfinished"));
}

TEST_F(CheckpointFolder, KnowsOrbaxByItsCommitFileWhereItCannotRename) {
  make({"100/_CHECKPOINT_METADATA", "100/commit_success.txt", "200/_CHECKPOINT_METADATA"});
  EXPECT_THAT(states(), ElementsAre("100 finished", "200 unfinished"));
}

TEST_F(CheckpointFolder, KnowsNemoByTheMarkerBesideIt) {
  make({"gpt--loss=2.1-step=5.ckpt", "gpt--loss=1.9-step=9-last/weights/.metadata",
        "gpt--loss=1.9-step=9-last-unfinished"});
  EXPECT_THAT(states(), ElementsAre("gpt--loss=2.1-step=5.ckpt finished",
                                    "gpt--loss=1.9-step=9-last unfinished"));
}

TEST_F(CheckpointFolder, SetsAsideAndPutsBackWithALinkForAPointer) {
  make({"step-1/a", "step-2/a", "step-3/a"});
  std::filesystem::create_symlink("step-3", folder_.path() / "latest");
  set_aside(folder_.path(), list()[2], list()[1]);
  set_aside(folder_.path(), list()[1], list()[0]);
  EXPECT_THAT(states(), ElementsAre("step-1 finished"));
  EXPECT_EQ(pointer("latest"), "-> step-1");

  EXPECT_THAT(put_back(folder_.path(), 2), ElementsAre("step-2", "step-3"));
  EXPECT_EQ(pointer("latest"), "-> step-3");
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / set_aside_folder));
}

TEST_F(CheckpointFolder, PutsNothingBackOverWhatTheJobHasWrittenSince) {
  make({"iter_0000001/a", "iter_0000002/a:bad", megatron_pointer + ":2"});
  set_aside(folder_.path(), list()[1], list()[0]);
  make({"iter_0000002/a:good", "iter_0000003/a", megatron_pointer + ":3"});
  EXPECT_THAT(put_back(folder_.path(), 1), ElementsAre());
  EXPECT_EQ(os::read_file(folder_.path() / "iter_0000002/a"), "good");
  EXPECT_EQ(pointer(megatron_pointer), "3");
  EXPECT_EQ(checkpoints_set_aside(folder_.path()).size(), 1U);
}

// The two ends of what torch.save writes.
const std::string torch_head = "PK\x03\x04 tensors";
const std::string torch_file = torch_head + "PK\x05\x06";

TEST_F(CheckpointFolder, KnowsHuggingFaceByAStateThatParses) {
  make({R"(checkpoint-1/trainer_state.json:{"loss": NaN})", "checkpoint-2/trainer_state.json:{\"lo",
        "checkpoint-3/trainer_state.json:{}", "checkpoint-3/checkpoint-is-incomplete.txt",
        "checkpoint-4/optimizer.pt"});
  EXPECT_THAT(states(), ElementsAre("checkpoint-1 finished", "checkpoint-2 unfinished",
                                    "checkpoint-3 unfinished", "checkpoint-4 unfinished"));
}

TEST_F(CheckpointFolder, DoesNotCondemnAScriptThatOnlyBorrowsHuggingFacesNames) {
  make({"checkpoint-1/model.safetensors", "checkpoint-2/model.safetensors"});
  EXPECT_THAT(states(), ElementsAre("checkpoint-1 unknown", "checkpoint-2 unknown"));
}

TEST_F(CheckpointFolder, WaitsForEveryRankOfHuggingFaceUnlessTheJobHasGoneOn) {
  make({"checkpoint-1/rng_state_0.pth", "checkpoint-1/rng_state_1.pth",
        "checkpoint-1/trainer_state.json:{}", "checkpoint-2/rng_state_0.pth",
        "checkpoint-2/trainer_state.json:{}"});
  EXPECT_FALSE(list().back().finished());
  EXPECT_TRUE(list({.vouched_for = {"checkpoint-2"}}).back().finished());
  make({"checkpoint-2/rng_state_1.pth:" + torch_head});
  EXPECT_EQ(list().back().evidence, "rng_state_1.pth lacks its end");
  make({"checkpoint-2/rng_state_1.pth:" + torch_file});
  EXPECT_TRUE(list().back().finished());
}

TEST_F(CheckpointFolder, TakesAcceleratesNumberForNoStepAndKeepsOutOfItsFolder) {
  make({"checkpoints/checkpoint_10/model.safetensors", "checkpoints/checkpoint_9/model.safetensors",
        "checkpoints/checkpoint_9/random_states_0.pkl"});
  EXPECT_THAT(states(), ElementsAre("checkpoints/checkpoint_9 finished",
                                    "checkpoints/checkpoint_10 unfinished"));
  EXPECT_EQ(list().front().step, std::nullopt);

  const os::Path own = folder_.path() / "checkpoints";
  set_aside(own, {.name = "checkpoint_10"}, std::nullopt);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(own), {}), 1);
  EXPECT_THAT(put_back(own, 1), ElementsAre("checkpoint_10"));
}

TEST_F(CheckpointFolder, FindsLightningsInEveryVersionAndSeesOneThatIsCutOff) {
  const std::string first = "lightning_logs/version_0/checkpoints/epoch=0-step=20.ckpt";
  const std::string second = "lightning_logs/version_1/checkpoints/epoch=1-step=40.ckpt";
  make({first + ":" + torch_file, second + ":" + torch_head, "lightning_logs/version_1/h.yaml"});
  EXPECT_THAT(states(), ElementsAre(first + " finished", second + " unfinished"));
  EXPECT_THAT(set_aside(folder_.path(), list().back(), std::nullopt), testing::EndsWith(".aside"));
  EXPECT_THAT(put_back(folder_.path(), 1), ElementsAre(second));
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / set_aside_folder));
}

TEST_F(CheckpointFolder, ReadsTheStepOfLastCkptFromItsFile) {
  make({"last.ckpt:" + torch_head +
        "global_stepq\x02M\x2c\x01 pytorch-lightning_version PK\x05\x06"});
  EXPECT_EQ(list().at(0).step, 300);
}

TEST_F(CheckpointFolder, NeedsMetaPtOfShardedLightning) {
  make({"epoch=0-step=1.ckpt/.metadata", "epoch=0-step=1.ckpt/meta.pt",
        "epoch=0-step=2.ckpt/.metadata"});
  EXPECT_THAT(states(),
              ElementsAre("epoch=0-step=1.ckpt finished", "epoch=0-step=2.ckpt unfinished"));
}

TEST_F(CheckpointFolder, KnowsTorchtitanInBothForms) {
  make({"checkpoint/step-1/.metadata", "checkpoint/step-2/model.safetensors.index.json",
        "checkpoint/step-3/sharded/a.safetensors"});
  EXPECT_THAT(states(), ElementsAre("checkpoint/step-1 finished", "checkpoint/step-2 finished",
                                    "checkpoint/step-3 unfinished"));
}

TEST_F(CheckpointFolder, SeesADcpFolderBeingWrittenOverButNotACopyOfIt) {
  // At the slowest rate, the copy's shard takes longer to write than it is newer.
  make({"copy1/.metadata", "copy1/__0_0.distcp:" + std::string(5'000'000, 'x'), "last/__0_0.distcp",
        "last/.metadata"});
  EXPECT_THAT(states(), ElementsAre("copy1 finished", "last finished"));
  std::filesystem::last_write_time(folder_.path() / "last/__0_0.distcp",
                                   clock_ + std::chrono::seconds{1});
  EXPECT_THAT(states(), ElementsAre("copy1 finished", "last unfinished"));
}

TEST_F(CheckpointFolder, TurnsBothOfMegatronBridgesPointersFromAnUnfinishedOne) {
  make({"iter_0000001/train_state.pt:one", "iter_0000001/run_config.yaml",
        "iter_0000002/train_state.pt:two", bridge_pointer + ":two", megatron_pointer + ":2"});
  EXPECT_THAT(states(), ElementsAre("iter_0000001 finished", "iter_0000002 unfinished"));
  EXPECT_TRUE(pointer_is_stale(folder_.path(), list()[0]));
  point_at(folder_.path(), list()[0]);
  EXPECT_EQ(pointer(bridge_pointer) + pointer(megatron_pointer), "one1");
  EXPECT_FALSE(pointer_is_stale(folder_.path(), list()[0]));
}

TEST_F(CheckpointFolder, HoldsOneThatTheJobRemovesOutOfItsSight) {
  make({"own/step-1/a:weights"});
  const os::Path own = folder_.path() / "own";
  const os::Path held = hold_checkpoint(own, measure_checkpoint(own, "step-1"), false);
  std::filesystem::remove_all(own / "step-1");
  EXPECT_TRUE(std::filesystem::is_empty(own));
  EXPECT_EQ(os::read_file(held / "step-1/a"), "weights");
  release_checkpoint(own);
  EXPECT_FALSE(std::filesystem::exists(held));
}

TEST_F(CheckpointFolder, PutsLastCkptBackOverItsStandIn) {
  make({"epoch=0-step=1.ckpt:old", "last.ckpt:new"});
  const CheckpointList before = list();
  set_aside(folder_.path(), before[1], before[0]);
  duplicate_checkpoint(folder_.path(), before[0], "last.ckpt");
  EXPECT_EQ(pointer("last.ckpt"), "old");
  EXPECT_THAT(put_back(folder_.path(), 1), ElementsAre("last.ckpt"));
  EXPECT_EQ(pointer("last.ckpt"), "new");
}

TEST(OrderOfCheckpoints, IsTheSameFromEveryArrangement) {
  // Pair by pair, steps and epochs would put the first three in a circle.
  CheckpointList list = {{.name = "epoch2_step10", .step = 10, .changed_s = 1},
                         {.name = "best", .changed_s = 2},
                         {.name = "step20", .step = 20, .changed_s = 4},
                         {.name = "epoch1_step30", .step = 30, .changed_s = 3},
                         {.name = "last.ckpt", .changed_s = 5}};
  const std::string wanted = to_text(list);
  std::ranges::sort(list, {}, &Checkpoint::name);
  do {
    CheckpointList sorted = list;
    sort_oldest_first(sorted);
    ASSERT_EQ(to_text(sorted), wanted);
  } while (std::ranges::next_permutation(list, {}, &Checkpoint::name).found);
}

}  // namespace
}  // namespace shakedown::checkpoints
