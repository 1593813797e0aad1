#include "stage/yardstick.h"

#include "stage/simulated_fleet.h"
#include "support/support.h"

namespace shakedown::stage {

TEST(Yardstick, FindsDevicesATenthSlowerOn512HostsAndAccusesNoSoundOne) {
  const SimulatedTally tally = simulate_fleets({.slow = 8}, 25);
  EXPECT_GE(tally.found, tally.slow_devices * 99 / 100);
  EXPECT_EQ(tally.accused + tally.left_in_doubt, 0);
}

TEST(Yardstick, HoldsOnAFewHostsWhoseNeighboursDisturbHalfTheMeasurements) {
  const SimulatedTally tally = simulate_fleets(
      {.devices = 4, .slow = 1, .slow_speed = 0.85, .noise = 0.03, .disturbed = 0.5}, 300);
  EXPECT_GE(tally.found, 260);
  EXPECT_LE(tally.cleared, 3);
  EXPECT_LE(tally.accused, 1);
}

TEST(Yardstick, AccusesNobodyOnOneMeasurement) {
  const auto judged = judge_speeds({{100}, {100}, {100}, {10}, {}}, {});
  EXPECT_EQ(judged[0].standing, Standing::sound);
  EXPECT_EQ(judged[3].standing, Standing::in_doubt);
  EXPECT_EQ(judged[4].standing, Standing::unmeasured);
}

TEST(Yardstick, AFleetThatIsSlowEverywhereFailsItsPromiseOrItsType) {
  const std::vector<std::vector<double>> alike(3, {50, 50.1, 49.9, 50});
  EXPECT_EQ(judge_speeds(alike, {})[0].standing, Standing::sound);
  for (const auto& [bar, yardstick] : {std::pair{Bar{.of_type = 80}, Yardstick::type},
                                       std::pair{Bar{.promised = 80}, Yardstick::promise}}) {
    const Judged judged = judge_speeds(alike, bar)[0];
    EXPECT_EQ(judged.standing, Standing::slow);
    EXPECT_EQ(judged.yardstick, yardstick);
    EXPECT_EQ(judged.against, 80);
  }
}

TEST(Yardstick, OneThatStandsOutFailsByItsPeersFirst) {
  const std::vector<double> sound = {100, 99, 100, 101};
  const auto judged = judge_speeds({sound, sound, {60, 60, 60, 60}}, {.promised = 80});
  EXPECT_EQ(judged[2].standing, Standing::slow);
  EXPECT_EQ(judged[2].yardstick, Yardstick::peers);
  EXPECT_FALSE(any_in_doubt(judged));
}

}  // namespace shakedown::stage
