#include "fleet/agent/backlog.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/json.h"
#include "os/line_buffer.h"

namespace shakedown::agent {
namespace {

std::vector<Json> sent_from(Backlog& backlog) {
  os::Outbox outbox;
  backlog.send_to(outbox);
  const os::Pipe pipe = os::make_pipe();
  os::set_non_blocking(pipe.write.get());
  std::string bytes;
  while (outbox.size() > 0) {
    outbox.send_to(pipe.write.get());
    os::read_some(pipe.read.get(), bytes);
  }
  std::vector<Json> messages;
  os::take_lines(bytes, [&](std::string_view line) { messages.push_back(parse_json_text(line)); });
  return messages;
}

TEST(Backlog, SendsANewLineOnlyWhatTheOldOneLost) {
  Backlog backlog;
  for (const char* text : {"one", "two", "three"}) backlog.add_line(7, 100, false, text);
  const std::vector<Json> first = sent_from(backlog);
  backlog.resume_after(first[0]["n"]);
  EXPECT_EQ(sent_from(backlog), std::vector(first.begin() + 1, first.end()));
  EXPECT_LT(first[0]["at_s"], first[1]["at_s"]);
}

TEST(Backlog, GivesANewControllerWhatTheOldOneMayNotHaveSaved) {
  Backlog backlog;
  backlog.add_line(7, 100, false, "one");
  backlog.add_end(7, 101, {{"code", 0}});
  backlog.add_line(8, 102, false, "two");
  const std::vector<Json> first = sent_from(backlog);
  backlog.confirm(first.back()["n"]);
  EXPECT_EQ(backlog.bytes(), 0U);
  backlog.take_back_confirmed();
  EXPECT_EQ(sent_from(backlog), first);
}

TEST(Backlog, StaysWithinItsBoundAtTheCostOfTheLoudestProcessAlone) {
  Backlog backlog{20'000};
  for (int step = 0; step < 20; ++step) {
    backlog.add_line(1, 100, false, fmt::format("step {}", step));
    for (int i = 0; i < 100; ++i) backlog.add_line(2, 100, false, "noise");
    EXPECT_LE(backlog.bytes(), 20'000U);
  }
  int steps = 0;
  int noise = 0;
  for (const Json& message : sent_from(backlog)) {
    const std::string text = message["text"];
    steps += text.starts_with("step") ? 1 : 0;
    noise += text.starts_with("shakedown left out") ? std::stoi(text.substr(19)) : text == "noise";
  }
  EXPECT_EQ(steps, 20);
  EXPECT_EQ(noise, 2000);
}

TEST(Backlog, HasOnlyALittleUnderWayUntilThatIsConfirmed) {
  Backlog backlog;
  for (int i = 0; i < 1000; ++i) backlog.add_line(1, 100, false, std::string(1000, 'x'));
  const std::vector<Json> first = sent_from(backlog);
  EXPECT_LT(first.size(), 200U);
  EXPECT_TRUE(sent_from(backlog).empty());
  backlog.confirm(first.back()["n"]);
  EXPECT_EQ(sent_from(backlog).at(0)["n"], first.size() + 1);
}

TEST(FloodGate, KeepsABurstWholeAndThenOnlyWhatStandsOut) {
  FloodGate gate;
  const std::string padding(1000, ' ');
  int kept = 0;
  for (int i = 0; i < 30'000; ++i) {
    kept += gate.admits(fmt::format("DEBUG tensor {} at 0x{:x}{}", i, i, padding), 1) ? 1 : 0;
    if (i == 10'000) {
      EXPECT_EQ(kept, i + 1);
    }
  }
  EXPECT_LT(kept, 16'000);
  EXPECT_TRUE(gate.admits("iteration 12/ 1000 | elapsed time per iteration (ms): 512.0", 1));
  EXPECT_TRUE(gate.admits("RuntimeError: CUDA error", 1));
  EXPECT_EQ(gate.take_left_out(1, true), static_cast<std::uint64_t>(30'000 - kept));
}

TEST(FloodGate, ThinsAProcessRatherThanHoldItUpForLong) {
  FloodGate gate;
  const std::string noise(1000, 'x');
  const auto kept_of_a_thousand = [&](double at_s) {
    int kept = 0;
    for (int i = 0; i < 1000; ++i) kept += gate.admits(noise, at_s) ? 1 : 0;
    return kept;
  };
  EXPECT_EQ(kept_of_a_thousand(1) + kept_of_a_thousand(1), 2000);
  gate.note_wait(1);
  gate.note_wait(2);
  EXPECT_EQ(kept_of_a_thousand(2), 1000);
  gate.note_wait(4);
  EXPECT_EQ(kept_of_a_thousand(4), 200);
}

}  // namespace
}  // namespace shakedown::agent
