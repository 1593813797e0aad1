#include <gtest/gtest.h>

#include "core/json.h"
#include "story.h"
#include "supervise/slow_watch.h"

namespace shakedown::supervise {
namespace {

// Its start-up took 80 s, so a restart is put at 102 s. A slow host takes two.
Story story_of_a_slow_starter(const HostNames& spares = {"a5"}) {
  Story story(spares);
  story.now_s = 80;
  story.add({.event = EventKind::stepping, .step = 1, .since_s = 80});
  return story;
}

Slowness slow_by_a_quarter(const std::string& host) {
  return {.since_s = 100, .ratio = 1.25, .culprits = {{host, 1, diagnose::Fault::slow}}};
}

bool restarts_when_slow(const Story& story, std::optional<Seconds> left, double now_s = 110,
                        const std::string& host = "a2") {
  return case_for_restart(story.state, story.assignment.options, slow_by_a_quarter(host), left,
                          now_s)
      .has_value();
}

TEST(SlowRestart, ComesOnlyIfItSavesMoreThanItTakes) {
  const Story story = story_of_a_slow_starter();
  EXPECT_FALSE(restarts_when_slow(story, Seconds{1010}, 9000));
  EXPECT_TRUE(restarts_when_slow(story, Seconds{1030}));
}

TEST(SlowRestart, WithNoKnownEndWaitsUntilAsMuchHasBeenLost) {
  const Story story = story_of_a_slow_starter();
  EXPECT_FALSE(restarts_when_slow(story, std::nullopt, 1110));
  EXPECT_TRUE(restarts_when_slow(story, std::nullopt, 1130));
}

TEST(SlowRestart, NeedsASpareAndNeverSpendsTheLastRestart) {
  EXPECT_FALSE(restarts_when_slow(story_of_a_slow_starter({}), Seconds{1e6}));
  Story story = story_of_a_slow_starter();
  story.assignment.options.max_restarts = 0;
  EXPECT_FALSE(restarts_when_slow(story, Seconds{1e6}));
}

TEST(SlowRestart, IsNotTriedAgainForARankThatIsSlowOnAnotherHostToo) {
  Story story = story_of_a_slow_starter();
  story.add({.event = EventKind::stopped,
             .cause = name_of(StopCause::slowdown),
             .details = {{"culprits", slow_by_a_quarter("a2").culprits}}});
  EXPECT_FALSE(restarts_when_slow(story, Seconds{1e6}, 110, "a5"));
  EXPECT_TRUE(restarts_when_slow(story, Seconds{1e6}, 110, "a2"));
}

}  // namespace
}  // namespace shakedown::supervise
