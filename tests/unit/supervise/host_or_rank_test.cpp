#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/json.h"
#include "supervise/status.h"
#include "supervise/story.h"

namespace shakedown::supervise {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Each host has one rank.
void hang_on(Story& story, const std::string& host) {
  const auto rank = static_cast<int>(story.state.position_of(host));
  const diagnose::Culprit culprit{host, rank, diagnose::Fault::never_arrived, "it sleeps"};
  Symptoms symptoms;
  add_culprits(symptoms, {.event = EventKind::stopped,
                          .cause = name_of(StopCause::hang),
                          .details = {{"culprits", std::vector{culprit}}}});
  story.fail(symptoms);
}

TEST(HostOrRank, AHangThatDoesNotComeBackCostsNoHost) {
  Story story{{"a5"}};

  hang_on(story, "a2");
  story.checkpoint_after(1000);

  EXPECT_THAT(names_of(story.state.hosts), ElementsAre("a1", "a3", "a2", "a4"));
  EXPECT_THAT(story.state.cordons, IsEmpty());
  EXPECT_EQ(recoveries_of(story.state).at(0).culprits.at(0).rank, 1);
}

TEST(HostOrRank, AHangThatStaysWithItsHostCordonsIt) {
  Story story{{"a5"}};

  hang_on(story, "a2");
  hang_on(story, "a2");

  EXPECT_TRUE(story.state.is_cordoned("a2"));
  EXPECT_THAT(names_of(story.state.hosts), ElementsAre("a1", "a3", "a5", "a4"));
}

TEST(HostOrRank, AHangThatFollowsItsRankCostsNoSpare) {
  Story story{{"a5"}};

  while (!story.ending()) hang_on(story, story.state.hosts[1].name);

  EXPECT_EQ(story.ending(), Ending::gave_up);
  EXPECT_EQ(story.state.attempts.back().blame(), Blame::job);
  EXPECT_THAT(story.state.cordons, IsEmpty());
  EXPECT_THAT(names_of(story.state.spares), ElementsAre("a5"));
}

TEST(HostOrRank, AHangThatWandersConvictsNoHostThatItStrikesTwice) {
  Story story{{"a5"}};

  for (const char* host : {"a1", "a4", "a4"}) {
    story.checkpoint_after(100);
    hang_on(story, host);
  }

  EXPECT_THAT(story.state.cordons, IsEmpty());
}

}  // namespace
}  // namespace shakedown::supervise
