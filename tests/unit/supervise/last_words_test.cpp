#include "job/last_words.h"

#include <gtest/gtest.h>

#include "supervise/blame.h"
#include "supervise/divergence.h"

namespace shakedown::supervise {
namespace {

using job::LastWords;

LastWords words_after(const std::vector<std::string>& lines) {
  LastWords words;
  for (const std::string& line : lines) words.hear({.text = line}, 0, LastWords::Stage::stepping);
  return words;
}

Casualty casualty_who_said(const std::vector<std::string>& lines) {
  Casualty casualty{"a1", "torchrun", os::ExitStatus{1}};
  words_after(lines).add_to(0, casualty);
  return casualty;
}

TEST(LastWords, AreTheExceptionAndNeitherItsVictimsNorTheLaunchers) {
  const Casualty casualty = casualty_who_said(
      {"[rank1]: Traceback (most recent call last):", "[rank1]:   File \"t.py\", line 3, in f",
       "[rank1]: KeyError: 'labels'", "[rank0]: RuntimeError: Connection closed by peer [::1]:9",
       "E0101 api.py:9] failed (exitcode: 1) local_rank: 1 (pid: 7) of binary: python",
       "Traceback (most recent call last):",
       "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ", "=========="});
  EXPECT_EQ(casualty.last_words, "[rank1]: KeyError: 'labels'");
}

TEST(LastWords, TellAnOutageFromDamage) {
  EXPECT_EQ(casualty_who_said({"OSError: [Errno 116] Stale file handle"}).trouble, Trouble::outage);
  EXPECT_EQ(casualty_who_said({"EOFError: Ran out of input"}).trouble, Trouble::damage);
  EXPECT_EQ(casualty_who_said({"cannot load checkpoint: Input/output error"}).trouble,
            Trouble::outage);
  EXPECT_EQ(casualty_who_said({"ValueError: no such optimizer"}).trouble, Trouble::none);
}

TEST(LastWords, CarryMegatronsExitCodeThroughTorchrun) {
  const Casualty casualty = casualty_who_said({"E0101 failed (exitcode: 17) local_rank: 3"});
  for (const bool may_be_megatron : {true, false}) {
    Symptoms symptoms{.hosts = {"a1"}};
    explain(symptoms, {casualty}, may_be_megatron);
    EXPECT_EQ(symptoms.trouble, may_be_megatron ? Trouble::invalid_result : Trouble::none);
    EXPECT_EQ(symptoms.hosts.empty(), may_be_megatron);
  }
}

TEST(LastWords, AStepAnswersACrashButNotAtOnceASignal) {
  LastWords words = words_after(
      {"torch.OutOfMemoryError: CUDA out of memory.", "[rank: 0] Received SIGTERM: 15"});
  words.hear_step({.process = 1}, 0.5);
  EXPECT_TRUE(words.tells_of_crash(0));
  words.hear_step({}, 3);
  EXPECT_FALSE(words.tells_of_crash(0));
  EXPECT_TRUE(words.eviction());
  words.hear_step({}, 100);
  EXPECT_FALSE(words.eviction());
}

TEST(LastWords, TellOfNoCrashWhereTheJobSaysThatItWentOn) {
  const std::string traceback = "Traceback (most recent call last):";
  EXPECT_TRUE(words_after({traceback, "OSError: full"}).tells_of_crash(0));
  EXPECT_FALSE(words_after({"Exception ignored in: <function Loader.__del__>", traceback,
                            "AssertionError: can only join a child process"})
                   .tells_of_crash(0));
  EXPECT_FALSE(
      words_after({traceback, "OSError: full", "[after training is done]"}).tells_of_crash(0));
  EXPECT_TRUE(
      words_after({"[after training is done]", traceback, "OSError: full"}).tells_of_crash(0));
}

// Each of `marks` is a line of the log: n is a NaN, s one that the scaler dropped.
std::optional<std::int64_t> nan_since(const std::string& marks, std::int64_t interval = 1,
                                      const Attempt& attempt = {}) {
  StepLog log{.failures = {{"nan-loss", ""}}};
  for (const char mark : marks) {
    log.records.push_back({.step = (std::ssize(log.records) + 1) * interval,
                           .steps = interval,
                           .failed = mark == '.' ? 0 : 1,
                           .skipped = mark == 's' ? 1 : 0});
  }
  return lasting_nan_since(log, attempt);
}

TEST(Divergence, IsANanThatLastsAndThatNoScalerDrops) {
  EXPECT_EQ(nan_since("..nnnnnn"), 3);
  EXPECT_EQ(nan_since("..nnnnn.nnnnn"), std::nullopt);
  EXPECT_EQ(nan_since(std::string(20, 's')), std::nullopt);
  EXPECT_EQ(nan_since(std::string(101, 's')), 1);
  EXPECT_EQ(nan_since(".n", 100), std::nullopt);
  EXPECT_EQ(nan_since(".nn", 100), 101);
  EXPECT_EQ(nan_since(".sss", 100), std::nullopt);
}

TEST(Divergence, IsSeenInTheFirstLossThatHuggingFaceHides) {
  TrainersLoss loss;
  EXPECT_EQ(loss.lasting_nan_since("{'loss': 2.5, 'grad_norm': nan}", 500), std::nullopt);
  EXPECT_EQ(loss.lasting_nan_since("{'loss': 0.0, 'grad_norm': nan}", 501), std::nullopt);
  EXPECT_EQ(loss.lasting_nan_since("{'loss': 2.4, 'grad_norm': 1.0}", 1000), std::nullopt);
  EXPECT_EQ(loss.lasting_nan_since("{'loss': 1.2, 'grad_norm': nan}", 1500), std::nullopt);
  EXPECT_EQ(loss.lasting_nan_since("{'loss': 0.0, 'grad_norm': nan}", 2000), 1001);
}

TEST(Divergence, IsCalledSoonerWhereCheckpointsComeFast) {
  EXPECT_EQ(nan_since("..nn", 1, {.checkpoints = {{"step-2", 2}, {"step-3", 3}}}), std::nullopt);
  EXPECT_EQ(nan_since("..nn", 1, {.checkpoints = {{"step-3", 3}, {"step-4", 4}}}), 3);
}

}  // namespace
}  // namespace shakedown::supervise
