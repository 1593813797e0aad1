#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "formats/steps/step_log_reader.h"
#include "os/line_buffer.h"

namespace shakedown::formats {
namespace {

std::string drawing(int count, int total, int elapsed_s, const std::string& description = "",
                    const std::string& rate = "2.00s/it") {
  return fmt::format("\r{}{:3}%|██ | {}/{} [{:02}:{:02}<00:09, {}]", description,
                     100 * count / total, count, total, elapsed_s / 60, elapsed_s % 60,
                     count == 0 ? "?it/s" : rate);
}

// Two seconds a step.
std::string drawings(int first, int last, int total, const std::string& description = "",
                     const std::string& after = "") {
  std::string text;
  for (int count = first; count <= last; ++count) {
    text += drawing(count, total, 2 * count, description) + after;
  }
  return text;
}

StepLog log_of_bars(const std::string& text) {
  TextSource source = TextSource::from_string("job.log", text + "\n");
  return read_step_log(source, std::nullopt);
}

std::int64_t steps_in_records(const StepLog& log) {
  std::int64_t steps = 0;
  for (const StepRecord& record : log.records) steps += record.steps;
  return steps;
}

TEST(ProgressBar, TheTrainersBarIsReadAmongTheOthers) {
  const StepLog log =
      log_of_bars(drawings(0, 3, 3, "Loading checkpoint shards: ") + "\n" + drawings(0, 4, 4) +
                  "\n" + drawings(0, 20, 40) + "\n{'loss': '2.1', 'grad_norm': '1'}\n" +
                  drawings(0, 40, 40, "", "\x1b[A\n") + drawings(21, 40, 40) +
                  "\n{'train_runtime': '80'}\n" + drawings(0, 90, 90));
  EXPECT_EQ(log.framework, "huggingface");
  EXPECT_EQ(log.total_steps, 40);
  EXPECT_EQ(log.end, RunEnd::total);
  EXPECT_THAT(log.failures, testing::IsEmpty());
  EXPECT_GE(log.records.size(), 37U);
  for (const StepRecord& record : log.records) EXPECT_EQ(record.step_time_s, 2);
}

TEST(ProgressBar, AFullBarThatNoTrainerClaimsGivesNoSteps) {
  EXPECT_THROW(log_of_bars(drawings(0, 9, 9) + "\n{'eval_loss': 2.0}"), Error);
  EXPECT_THROW(log_of_bars(drawings(0, 5, 9, "Map (num_proc=8): ")), Error);
}

TEST(ProgressBar, TheJumpAfterAResumeIsNoWork) {
  const StepLog log = log_of_bars(drawing(0, 200, 0) + drawing(101, 200, 3) + drawing(102, 200, 5));
  EXPECT_EQ(steps_in_records(log), 1);
}

TEST(ProgressBar, ABarThatStartsAgainIsARestart) {
  const StepLog log = log_of_bars(drawings(0, 9, 20) + "\n" + drawing(0, 20, 0) +
                                  drawing(6, 20, 2) + drawing(7, 20, 4));
  ASSERT_EQ(log.failures.size(), 1U);
  EXPECT_EQ(log.failures[0].kind, "restart");
  EXPECT_EQ(log.records.back().retried, 1);
}

TEST(ProgressBar, ALossOfZeroBesideANanNormIsAFailedStep) {
  const std::string bar = drawings(0, 5, 20) + "\n";
  EXPECT_EQ(log_of_bars(bar + "{'loss': '0', 'grad_norm': 'nan'}").records.back().failed, 1);
  EXPECT_EQ(log_of_bars(bar + "{'loss': '2.5', 'grad_norm': 'nan'}").records.back().failed, 0);
}

TEST(ProgressBar, LightningsEpochsAreOneRunWithoutTheirValidation) {
  const std::string validation = "\n" + drawings(0, 7, 7, "Validation DataLoader 0: ");
  const StepLog log =
      log_of_bars(drawings(0, 2, 2, "Sanity Checking DataLoader 0: ") +
                  drawings(0, 10, 10, "Epoch 0: ") + validation + drawing(10, 10, 34, "Epoch 0: ") +
                  drawing(0, 10, 0, "Epoch 0: ") + drawings(0, 4, 10, "Epoch 1: "));
  EXPECT_EQ(log.framework, "lightning");
  EXPECT_EQ(log.records.size(), 14U);
  EXPECT_EQ(log.records[10].step_time_s, 16);
  EXPECT_EQ(log.total_steps, 20);
  EXPECT_THAT(log.failures, testing::IsEmpty());
}

TEST(ProgressBar, LightningsRateGivesStepsUnderASecondAndItsLossANan) {
  std::string text;
  for (int count = 0; count <= 30; ++count) {
    text += drawing(count, 30, count / 20, "Epoch 0: ",
                    count < 30 ? "20.00it/s, train_loss=0.9" : "20.00it/s, train_loss=nan.0");
  }
  const StepLog log = log_of_bars(text);
  ASSERT_EQ(log.records.size(), 30U);
  EXPECT_NEAR(log.records[20].step_time_s, 0.05, 1e-9);
  EXPECT_EQ(log.records.back().failed, 1);
}

TEST(ProgressBar, LiveDrawingsAreTimedByTheirArrival) {
  for (const std::string description : {"", "Epoch 0: "}) {
    StepLogReader reader("job", std::nullopt);
    for (int count = 0; count <= 30; ++count) {
      reader.read_line(drawing(count, 99, count * 3 / 10, description), 1, 1.7e9 + 0.3 * count);
    }
    ASSERT_EQ(reader.log().records.size(), 30U);
    for (const StepRecord& record : reader.log().records)
      EXPECT_NEAR(record.step_time_s, 0.3, 1e-5);
    EXPECT_EQ(reader.shortcoming(), std::nullopt);
  }
}

TEST(ProgressBar, DrawingsOutOfABufferKeepTheBarsOwnClock) {
  StepLogReader reader("job", std::nullopt);
  reader.read_line(drawings(0, 30, 99), 1, 1.7e9);
  EXPECT_EQ(reader.log().records.back().step_time_s, 2);
}

TEST(ProgressBar, ADrawingIsRelayedBeforeTheNextOneComes) {
  std::vector<std::string> lines;
  std::string pending;
  const auto relay = [&](const std::string& text) {
    pending += text;
    os::end_drawn_bar(pending);
    os::take_lines(pending, [&](std::string_view line) { lines.emplace_back(line); });
    return lines.size();
  };
  EXPECT_EQ(relay(drawing(1, 9, 2) + "  "), 1U);
  EXPECT_EQ(relay("\r 22%|## | 2/9 [00:04<00:09, 2.00s/it"), 1U);
  EXPECT_EQ(relay("]"), 2U);
  EXPECT_EQ(relay("\n[rank 3]"), 2U);
}

}  // namespace
}  // namespace shakedown::formats
