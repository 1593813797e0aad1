#include "checkpoints/folder.h"
#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"
#include "checkpoints/store.h"
#include "support/support.h"

namespace shakedown::checkpoints {
namespace {

Checkpoint saved_as(const std::string& name, bool finished, const std::string& layout = "marker",
                    double at_s = 1) {
  return {.name = name,
          .step = step_in_name(name),
          .state = finished ? CheckpointState::finished : CheckpointState::unfinished,
          .layout = layout,
          .files = 1,
          .changed_s = at_s};
}

Checkpoint joined_last(ShardJoiner& joiner, const CheckpointList& first,
                       const CheckpointList& second, const std::set<std::string>& over = {}) {
  return joiner.join({{.checkpoints = first}, {.checkpoints = second}}, {"a", "b"}, over)
      .checkpoints.back();
}

TEST(CutOffCheckpoints, AreThoseAfterTheNewestFinishedOneAndLikeIt) {
  const CheckpointList found =
      cut_off_in_the_way({saved_as("step-1", false), saved_as("step-2", true),
                          saved_as("step-3", false), saved_as("model.pt", false)});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].name, "step-3");
}

TEST(CutOffCheckpoints, AreNeverAllThatAJobHasSaved) {
  EXPECT_TRUE(cut_off_in_the_way({saved_as("step-1", false)}).empty());
  const Checkpoint first = saved_as("checkpoint-1", false, "huggingface");
  EXPECT_EQ(cut_off_in_the_way({first}).size(), 1U);
  EXPECT_TRUE(cut_off_in_the_way({first, saved_as("checkpoint-2", false, "huggingface")}).empty());
}

TEST(CheckpointShards, NeedEveryHostThatSavedBefore) {
  ShardJoiner joiner;
  const Checkpoint one = saved_as("step-1", true);
  const Checkpoint two = saved_as("step-2", true);
  EXPECT_EQ(joined_last(joiner, {one, two}, {one}).evidence, "b has no part of it");
  EXPECT_FALSE(joined_last(joiner, {two}, {saved_as("step-2", false)}, {"step-2"}).finished());
  EXPECT_TRUE(joined_last(joiner, {two}, {two}).finished());
  // A spare with an empty disk.
  EXPECT_FALSE(joined_last(joiner, {two}, {}).finished());
}

TEST(CheckpointShards, LearnThatOneHostSavesAloneOnceTheJobGoesOn) {
  ShardJoiner joiner;
  EXPECT_FALSE(joined_last(joiner, {saved_as("step-1", true)}, {}).finished());
  EXPECT_TRUE(joined_last(joiner, {saved_as("step-1", true)}, {}, {"step-1"}).finished());
  EXPECT_TRUE(joined_last(joiner, {saved_as("step-2", true)}, {}).finished());
}

TEST(CheckpointShards, TakeOneMetadataFileForAllHosts) {
  ShardJoiner joiner;
  EXPECT_TRUE(
      joined_last(joiner, {saved_as("step-1", true, "dcp")}, {saved_as("step-1", false, "dcp")})
          .finished());
}

TEST(CheckpointShards, LearnNothingFromACopyThatEveryHostWasGiven) {
  ShardJoiner joiner;
  const Checkpoint restored = saved_as("step-1", true, "dcp");
  joiner.learn({{.checkpoint = restored}, {.id = "job"}}, 2);
  EXPECT_FALSE(joined_last(joiner, {restored}, {}).finished());
  EXPECT_TRUE(joined_last(joiner, {restored}, {restored}).finished());
  EXPECT_TRUE(joined_last(joiner, {restored, saved_as("step-2", true, "dcp")},
                          {restored, saved_as("step-2", false, "dcp")})
                  .finished());
}

TEST(CheckpointShards, DoNotMixTwoSavesUnderOneName) {
  ShardJoiner joiner;
  const Checkpoint early = saved_as("last", true);
  const Checkpoint late = saved_as("last", true, "marker", 2);
  EXPECT_TRUE(joined_last(joiner, {early}, {early}).finished());
  EXPECT_FALSE(joined_last(joiner, {late}, {early}).finished());
  EXPECT_TRUE(joined_last(joiner, {late}, {late}).finished());
}

class StoreOwner : public testing::Test {
 protected:
  static CheckpointOptions job(const std::string& folder, const std::string& run,
                               const std::string& command) {
    return {.folder = folder, .durable = DurableOptions{.url = "s3://b/r"}, .job = {run, command}};
  }
  static StoredCopy copy_by(const CheckpointOptions& options, const std::string& name) {
    return {{.checkpoint = saved_as(name, true)}, find_own_copies({}, {}, options).owner};
  }
  std::size_t own(const CheckpointOptions& options, const CheckpointList& local = {}) const {
    return find_own_copies(stored_, local, options).copies.size();
  }

  std::vector<StoredCopy> stored_ = {copy_by(job("/a", "run1", "train"), "step-1")};
};

TEST_F(StoreOwner, IsKnownByItsCommandItsJournalOrItsCheckpoints) {
  EXPECT_EQ(own(job("/a", "run2", "train")), 1U);
  EXPECT_EQ(own(job("/a", "run1", "train longer")), 1U);
  EXPECT_EQ(own(job("/b", "run2", "train longer"), {stored_[0].checkpoint}), 1U);
}

TEST_F(StoreOwner, IsKnownByItsCommandOnAMachineWithAnotherKey) {
  CopyOwner& owner = stored_[0].owner;
  owner.command = std::string(owner.command.size(), '0');
  EXPECT_EQ(own(job("/a", "run2", "train")), 1U);
  owner.command_check = "no";
  EXPECT_THROW(own(job("/a", "run2", "train")), Error);
}

TEST_F(StoreOwner, IsNoOtherJobUnlessItClaimsTheStore) {
  EXPECT_THROW(own(job("/b", "run1", "train")), Error);
  EXPECT_THROW(own(job("/a", "run2", "other"), {saved_as("step-1", true, "marker", 2)}), Error);
  CheckpointOptions claiming = job("/b", "run2", "other");
  claiming.durable = DurableOptions{.url = "s3://b/r", .claim = true};
  EXPECT_EQ(own(claiming), 1U);
}

TEST_F(StoreOwner, LeavesOutTheCopiesOfAJobThatBeganAtTheSameTime) {
  stored_.push_back(copy_by(job("/b", "run2", "other"), "step-9"));
  const Ownership found = find_own_copies(stored_, {}, job("/a", "run1", "train"));
  ASSERT_EQ(found.copies.size(), 1U);
  EXPECT_EQ(found.copies[0].checkpoint.name, "step-1");
  EXPECT_TRUE(found.warning);
}

}  // namespace
}  // namespace shakedown::checkpoints
