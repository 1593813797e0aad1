#include <gtest/gtest.h>

#include <string>

#include "formats/steps/step_log_reader.h"

namespace shakedown::formats {
namespace {

void show_bar_at(StepLogReader& reader, int step) {
  const std::string count = std::to_string(step);
  reader.read_line(
      "Epoch 0:  10%|#  | " + count + "/5 [00:0" + count + "<00:09,  1.00it/s, v_num=0]", 1,
      1e9 + step);
}

TEST(LiveStepReader, SaysWhenABetterSourceTakesItsRecordsBack) {
  StepLogReader reader("job", std::nullopt);
  for (int step = 1; step <= 4; ++step) show_bar_at(reader, step);
  ASSERT_FALSE(reader.log().records.empty());
  EXPECT_EQ(reader.generation(), 0);

  for (const char* line : {"step,step_time_s", "1,0.5", "2,0.5"}) reader.read_line(line, 2);

  EXPECT_EQ(reader.log().framework, "csv");
  EXPECT_EQ(reader.generation(), 1);
}

TEST(LiveStepReader, GivesTheEndThatTheFinishedLogHas) {
  StepLogReader reader("job", std::nullopt);
  for (int step = 1; step <= 5; ++step) {
    reader.read_line(" iteration " + std::to_string(step) +
                         "/ 5 | elapsed time per iteration (ms): 2000.0 | global batch size: 8 |",
                     1);
    EXPECT_EQ(reader.end(), step == 5 ? RunEnd::total : RunEnd::unknown);
    EXPECT_EQ(reader.end(), reader.finish().end);
  }
}

}  // namespace
}  // namespace shakedown::formats
