#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/text.h"
#include "formats/steps/step_log_reader.h"

namespace shakedown::formats {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// One step a second from 09:00:00, of 50 in all.
std::string iterations(int first, int last) {
  std::string text;
  for (int step = first; step <= last; ++step) {
    text += fmt::format(
        " [2026-03-02 09:00:{:02}] iteration {}/ 50 | elapsed time per iteration (ms): 1000.0 | "
        "lm loss: 2.0 | number of skipped iterations: 0 |\n",
        step, step);
  }
  return text;
}

StepLog log_in(const std::string& text, const std::optional<std::string>& pattern = {}) {
  TextSource source = TextSource::from_string("job.log", text);
  return read_step_log(source, pattern);
}

std::vector<std::string> failures_in(const std::string& text) {
  std::vector<std::string> kinds;
  for (const Failure& failure : log_in(text).failures) kinds.push_back(failure.kind);
  return kinds;
}

std::string cancelled_at(const std::string& time, const std::string& why = "DUE TO TIME LIMIT ") {
  return "slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2026-03-02T" + time + " " + why + "***\n";
}

const std::string python_traceback =
    "[rank2]: Traceback (most recent call last):\n[rank2]:   File \"a.py\", line 1\n"
    "[rank2]: ValueError: bad shard\n";

TEST(RunEnd, EachWayToDieIsOneCrash) {
  for (const std::string& words : std::vector<std::string>{
           python_traceback, python_traceback + python_traceback,
           python_traceback + "Training completed\n", "Killed\n", " 3: Killed\n", "gpu01: Killed\n",
           "[1]+  Killed    python3 a.py\n", "Out of memory: Killed process 811 (python3)\n",
           "Caught signal 15, exiting\n",
           "run.sh: line 4:  811 Killed                  python3 a.py\n",
           "run.sh: line 4:  811 Bus error               (core dumped) python3 a.py\n",
           "[exiting program after receiving SIGTERM.] datetime: 2026-03-02 09:00:22\n",
           "[rank: 0] Received SIGTERM: 15\n" + iterations(21, 23),
           "Preemption detected, saving checkpoint and exiting\n",
           "SIGTERM received, will request JIT checkpoint after 3s\n{'train_runtime': 9}\n",
           cancelled_at("09:00:21", "DUE TO PREEMPTION ")}) {
    const StepLog log = log_in(iterations(1, 20) + words);
    ASSERT_EQ(log.failures.size(), 1U) << words;
    EXPECT_EQ(log.failures[0].kind, "crash") << words;
    EXPECT_EQ(log.end, RunEnd::unknown) << words;
  }
}

TEST(RunEnd, ATracebackIsNamedByItsExceptionInAnyFormat) {
  const StepLog csv = log_in("step,step_time_s\n1,1\n2,1\n" + python_traceback);
  const StepLog matched =
      log_in("took 1\ntook 2\n" + python_traceback, R"(took (?P<step_time_s>\d))");
  for (const StepLog& log : {csv, matched}) {
    ASSERT_EQ(log.failures.size(), 1U);
    EXPECT_THAT(log.failures[0].text, HasSubstr("ValueError: bad shard"));
  }
}

TEST(RunEnd, WhatTheJobSurvivesIsNoFailure) {
  for (const std::string& text :
       {python_traceback + iterations(1, 20),
        iterations(1, 9) + python_traceback + iterations(10, 20),
        iterations(1, 9) + "torch.OutOfMemoryError: CUDA out of memory\n" + iterations(10, 20),
        iterations(1, 20) + "Exception ignored in: <function close>\n" + python_traceback,
        iterations(1, 20) + "run.sh: line 9:  77 Terminated              nvidia-smi dmon\n",
        iterations(1, 50) + "[after training is done] datetime\n" + python_traceback,
        iterations(1, 20) + "Traceback (most recent call last):\n  File\nKeyboardInterrupt\n"}) {
    EXPECT_THAT(failures_in(text), IsEmpty()) << text.substr(text.size() - 80);
  }
}

TEST(RunEnd, ATracebackBeforeARestartStaysAFailure) {
  EXPECT_THAT(failures_in(iterations(1, 20) + python_traceback +
                          replace_all(iterations(11, 50), " 09:", " 10:")),
              ElementsAre("crash", "restart"));
}

TEST(RunEnd, APreemptionStaysAFailureAfterACleanResume) {
  EXPECT_THAT(failures_in(iterations(1, 20) + "[exiting program after receiving SIGTERM.]\n" +
                          iterations(21, 50)),
              ElementsAre("crash"));
}

TEST(RunEnd, AStopShortOfTheTotalIsLeftToTheVerdict) {
  const StepLog log = log_in(iterations(1, 20));
  EXPECT_THAT(log.failures, IsEmpty());
  EXPECT_EQ(log.total_steps, 50);
  EXPECT_EQ(log.end, RunEnd::unknown);
  EXPECT_EQ(log_in(iterations(1, 50)).end, RunEnd::total);
  EXPECT_EQ(log_in(iterations(1, 20) + "[exiting program at iteration 20]\n").end,
            RunEnd::clean_exit);
}

TEST(RunEnd, ATimeLimitIsSoundWhileTheJobSteps) {
  const std::string dying = "Received 15 death signal, shutting down workers\n" + python_traceback;
  for (const std::string& words :
       {cancelled_at("09:00:21") + dying, dying + cancelled_at("09:00:21"),
        cancelled_at("04:00:21"),
        std::string("[exiting program after 0.4 minutes] datetime: 2026-03-02 09:09:00\n")}) {
    const StepLog log = log_in(iterations(1, 20) + words);
    EXPECT_THAT(log.failures, IsEmpty()) << words;
    EXPECT_EQ(log.end, RunEnd::time_limit) << words;
  }
}

TEST(RunEnd, ALongSilenceBeforeACancellationIsAHang) {
  EXPECT_THAT(failures_in(iterations(1, 20) + cancelled_at("09:07:00")), ElementsAre("hang"));
  EXPECT_THAT(failures_in(iterations(1, 20) + cancelled_at("11:40:00", "")), ElementsAre("hang"));
  EXPECT_THAT(failures_in(iterations(1, 50) + cancelled_at("11:40:00")), IsEmpty());
}

TEST(RunEnd, ASilenceOfWholeHoursProvesNothingEitherWay) {
  const StepLog log = log_in(iterations(1, 20) + cancelled_at("11:00:21"));
  EXPECT_THAT(log.failures, IsEmpty());
  EXPECT_EQ(log.end, RunEnd::unknown);
}

TEST(RunEnd, ALiveReaderKnowsTheTotalAndKeepsDoubtsForItsEnd) {
  StepLogReader reader("job", std::nullopt);
  const std::string text = iterations(1, 5) + python_traceback;
  for (const std::string_view line : split(text, '\n')) reader.read_line(line, 1, 100);
  EXPECT_EQ(reader.log().total_steps, 50);
  EXPECT_THAT(reader.log().failures, IsEmpty());
  EXPECT_EQ(reader.finish().failures.size(), 1U);
}

}  // namespace
}  // namespace shakedown::formats
