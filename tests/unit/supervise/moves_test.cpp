#include "supervise/moves.h"

#include <gtest/gtest.h>

#include "core/json.h"
#include "story.h"
#include "supervise/blame.h"
#include "supervise/status.h"

namespace shakedown::supervise {
namespace {

TEST(Supervise, TakesTheNearestSpareButItsOwnReservationFirst) {
  for (const bool has_reservations : {false, true}) {
    Story story({"b1", "a5", "a6"});
    for (const std::string name : {"a1", "a2", "a3", "a4", "a5", "a6"}) {
      story.assignment.topology.hosts.push_back(
          {.name = name, .path = {"top", name == "a5" ? "far" : "near"}});
    }
    if (has_reservations) story.assignment.options.reservations = {{"a2", "r"}, {"a5", "r"}};
    story.lose("a2");
    EXPECT_EQ(names_of(story.state.hosts),
              (HostNames{"a1", has_reservations ? "a5" : "a6", "a3", "a4"}));
  }
}

TEST(Supervise, BacksOffAndGivesUpAfterThreeRestartsWithoutProgress) {
  Story story({"a5"});
  story.checkpoint_after(1);
  for (const double delay_s : {0, 1, 2}) {
    story.fail({});
    EXPECT_EQ(story.last_move.delay.count(), delay_s);
  }
  story.fail({});
  EXPECT_EQ(story.ending(), Ending::gave_up);
}

TEST(Supervise, SpendsSparesAndNotRestartsOnLostHosts) {
  Story story({"a5", "a6", "a7", "a8"});
  for (const char* host : {"a1", "a2", "a3", "a4"}) story.lose(host);
  EXPECT_FALSE(story.state.ended);
  story.lose("a5");
  EXPECT_EQ(story.ending(), Ending::no_spare);
}

TEST(Supervise, ABugThatRecursInOneRankEatsNoSpareThoughTheJobProgresses) {
  Story story({"a5", "a6"});
  for (int failure = 0; failure < 20; ++failure) {
    story.checkpoint_after(100);
    story.fail({{story.state.hosts[0].name}, "status 137"});
    EXPECT_TRUE(story.state.cordons.empty());
  }
  EXPECT_EQ(story.state.spares.size(), 2U);
}

TEST(Supervise, CordonsAFlakyHostOnceTheJobOutlastsIt) {
  Story story({"a5"});
  story.fail({{"a3"}, "status 1"});
  story.fail({{"a3"}, "status 1"});
  story.checkpoint_after(5);
  EXPECT_TRUE(story.state.is_benched("a3"));
  story.checkpoint_after(30);
  EXPECT_TRUE(story.state.is_cordoned("a3"));
}

// It has worked, and has just crashed with three checkpoints behind it.
Story resuming_story(const HostNames& spares) {
  Story story(spares);
  story.lifetime_s = 0.5;
  story.checkpoints = {"step-10", "step-20", "step-30"};
  story.add({.event = EventKind::stepping, .step = 1, .since_s = 0});
  story.checkpoint_after(100);
  story.fail({});
  return story;
}

TEST(Supervise, TriesAStandInAndStillAnOlderCheckpoint) {
  Story story = resuming_story({"a5"});
  for (const bool falls_back : {false, false, true}) {
    story.fail({.hosts = {story.state.hosts[0].name},
                .signature = "status 1",
                .trouble = Trouble::damage});
    EXPECT_EQ(story.last_move.did_not_load, falls_back);
  }
  EXPECT_EQ(story.state.attempts.back().resumed_from, "step-20");
  story.checkpoint_after(100);
  EXPECT_TRUE(story.state.cordons.empty());
  EXPECT_EQ(names_of(story.state.spares), HostNames{"a1"});
}

TEST(Supervise, WaitsOutAnOutageWithItsNewestCheckpointAndAllItsRetries) {
  Story story = resuming_story({});
  while (story.now_s < 400 && !story.state.ended) story.fail({.trouble = Trouble::outage});
  EXPECT_EQ(story.ending(), std::nullopt);
  EXPECT_EQ(story.checkpoints.size(), 3U);
  EXPECT_EQ(story.state.restarts_without_progress, 1);
  while (story.now_s < 1000 && !story.state.ended) story.fail({.trouble = Trouble::outage});
  EXPECT_EQ(story.ending(), Ending::gave_up);
}

TEST(Supervise, FallsBackOnceAndLateWhereTheJobDoesNotSayWhyItFails) {
  Story story = resuming_story({});
  const double began_s = story.now_s;
  while (!story.last_move.did_not_load && !story.state.ended) story.fail({});
  EXPECT_EQ(story.ending(), std::nullopt);
  EXPECT_GT(story.now_s - began_s, 40);
  EXPECT_EQ(story.last_move.delay, Seconds{0});
  story.fail({});
  EXPECT_EQ(story.ending(), Ending::gave_up);
}

TEST(Supervise, GoesBackPastTwoDamagedCheckpointsAndGivesUpWhenNoneIsLeft) {
  Story story = resuming_story({});
  for (int start = 0; start < 3; ++start) story.fail({.trouble = Trouble::damage});
  EXPECT_EQ(story.state.attempts.back().resumed_from, "step-10");
  for (int start = 0; start < 2; ++start) story.fail({.trouble = Trouble::damage});
  EXPECT_EQ(story.ending(), Ending::gave_up);
}

TEST(Supervise, ResumesForMegatronsRerunAndThenOnOtherHosts) {
  Story story({"a5"});
  story.assignment.options.restarts_without_progress = 1;
  story.fail({.trouble = Trouble::rerun});
  EXPECT_EQ(names_of(story.state.hosts), (HostNames{"a1", "a2", "a3", "a4"}));
  story.fail({.trouble = Trouble::rerun});
  EXPECT_EQ(names_of(story.state.hosts), (HostNames{"a2", "a3", "a4", "a1"}));
  story.fail({.trouble = Trouble::invalid_result});
  EXPECT_EQ(story.ending(), Ending::invalid_result);
}

TEST(Supervise, TakesNoSpareFromAZoneThatTheNetworkDoesNotReach) {
  for (const std::string network : {"efa", "infiniband", "socket"}) {
    for (const bool was_seen : {false, true}) {
      Story story({"b1"});
      if (was_seen) {
        story.add({.event = EventKind::stepping, .details = {{"transport", network}}});
      } else {
        story.assignment.job.transport.expect = network;
      }
      story.lose("a2");
      EXPECT_EQ(story.ending(),
                network == "socket" ? std::nullopt : std::optional(Ending::no_spare));
    }
  }
}

TEST(Supervise, GivingUpNamesTheSuspectThatNoSpareCouldReplace) {
  Story story({});
  for (int failure = 0; failure < 4; ++failure) story.fail({{"a3"}, "status 1"});
  const JournalEvent ended = story.state.ended.value_or(JournalEvent{});
  EXPECT_TRUE(ended.details.value("next_step", "").starts_with("a3 failed first"));
}

TEST(Supervise, StepsThatBeginAgainInEachEpochAreProgress) {
  Story story({});
  for (int epoch = 1; epoch < 9; ++epoch) {
    story.add({.event = EventKind::checkpoint,
               .step = 100,
               .checkpoint = "epoch" + std::to_string(epoch) + "_step100"});
    story.fail({});
  }
  EXPECT_FALSE(story.state.ended);
}

TEST(Supervise, ACheckThatMostHostsFailCordonsNobody) {
  Story story({"a5"});
  story.fail({}, {.unfit = {{"a1", "x"}, {"a2", "x"}, {"a3", "x"}}});
  EXPECT_TRUE(story.state.cordons.empty());
}

TEST(Supervise, TellsTheFirstToFallFromVictimsAndFromAFailureEverywhere) {
  const auto suspects = [](const std::vector<Casualty>& casualties) {
    return read_symptoms(casualties, {}, 3).hosts;
  };
  const os::ExitStatus failed{1};
  const Casualty victim{"a1", "", failed, 0, "Connection reset by peer", true};
  EXPECT_EQ(suspects({victim}), HostNames{});
  EXPECT_EQ(suspects({victim, {"a2", "", failed, 0.1}}), HostNames{"a2"});
  EXPECT_EQ(suspects({{"a1", "", failed}, {"a3", "", os::ExitStatus{137, 9}}}), HostNames{"a3"});
  EXPECT_EQ(suspects({{"a2", "", failed}, {"a1", "", failed, 0.1}}), HostNames{});
  EXPECT_EQ(suspects({{"a2", "", failed}, {"a1", "", failed, 1}}), HostNames{"a2"});
}

TEST(Supervise, AccountsForEverySecond) {
  const State state = state_after({
      {.event = EventKind::began},
      {.event = EventKind::started, .at_s = 1},
      {.event = EventKind::stepping, .at_s = 11, .step = 1, .since_s = 10},
      {.event = EventKind::checkpoint, .at_s = 65, .step = 50, .took_s = 5},
      {.event = EventKind::stopped, .at_s = 105, .cause = "hang", .step = 70, .since_s = 85},
      {.event = EventKind::started, .at_s = 106},
      {.event = EventKind::stepping, .at_s = 116, .step = 51, .since_s = 115},
      {.event = EventKind::stopped, .at_s = 165, .cause = "finished", .step = 100},
  });
  EXPECT_EQ(to_text(account_for_time(state, 165)),
            R"({"wall_s":165.0,"useful_s":100.0,"checkpoint_s":5.0,"detection_s":20.0,)"
            R"("restart_s":20.0,"lost_work_s":20.0})");
}

}  // namespace
}  // namespace shakedown::supervise
