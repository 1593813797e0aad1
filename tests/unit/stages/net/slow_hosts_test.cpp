#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <random>

#include "stages/net/slow_hosts/search.h"

namespace shakedown::net {
namespace {

using HostNames = std::vector<std::string>;

// Hosts are named by their number. A pair is as fast as its slower host, unless `path` is slower.
struct SimulatedFleet {
  explicit SimulatedFleet(std::size_t hosts, double noise_share = 0.01)
      : shares(hosts, 1), noise(noise_share) {
    for (std::size_t i = 0; i < hosts; ++i) fleet.hosts.push_back({std::to_string(i), "a"});
  }

  SlowHostSearch search(unsigned seed = 1) const {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal(0, noise);
    std::vector<PairTest> done;
    for (auto tests = next_search_round(fleet, done); !tests.empty();
         tests = next_search_round(fleet, done)) {
      std::vector<bool> busy(shares.size());
      for (PairTest& test : tests) {
        const std::size_t from = std::stoul(test.from);
        const std::size_t to = std::stoul(test.to);
        EXPECT_FALSE(busy[from] || busy[to] || from == to);
        busy[from] = busy[to] = true;
        const double share = std::min({shares[from], shares[to], path(from, to)});
        if (share > 0) test.bits_per_s = 1e11 * share * std::exp(normal(random));
        test.rtt_us = rtt_us(from, to);
        done.push_back(test);
      }
    }
    return conclude_search(fleet, done);
  }

  SearchedFleet fleet;
  std::vector<double> shares;
  double noise;
  std::function<double(std::size_t, std::size_t)> path = [](auto, auto) { return 1.0; };
  std::function<double(std::size_t, std::size_t)> rtt_us = [](auto, auto) { return 30.0; };
};

struct SearchScore {
  int all_found_in_six_rounds = 0;
  int with_a_false_accusation = 0;
};

SearchScore score_searches(int trials, std::size_t hosts, std::size_t slow, double share,
                           double noise) {
  SearchScore score;
  std::mt19937 random(7);
  for (int trial = 0; trial < trials; ++trial) {
    SimulatedFleet simulated(hosts, noise);
    std::fill_n(simulated.shares.begin(), slow, share);
    std::ranges::shuffle(simulated.shares, random);
    const SlowHostSearch search = simulated.search(static_cast<unsigned>(random()));
    const auto rightly = static_cast<std::size_t>(std::ranges::count_if(
        search.slow_hosts, [&](auto& name) { return simulated.shares[std::stoul(name)] < 1; }));
    score.all_found_in_six_rounds += rightly == slow && search.rounds <= 6 ? 1 : 0;
    score.with_a_false_accusation += rightly < search.slow_hosts.size() ? 1 : 0;
  }
  std::cout << slow << " of " << hosts << " at " << share << ", noise " << noise << ", " << trials
            << " trials: all found in 6 rounds " << score.all_found_in_six_rounds
            << ", false accusation " << score.with_a_false_accusation << "\n";
  return score;
}

TEST(SlowHosts, FindsThreeAmong256WithinSixRounds) {
  for (const auto& [share, noise] : {std::pair{0.70, 0.05}, std::pair{0.93, 0.01}}) {
    const SearchScore score = score_searches(300, 256, 3, share, noise);
    EXPECT_GE(score.all_found_in_six_rounds, 285);
    EXPECT_LE(score.with_a_false_accusation, 3);
  }
}

TEST(SlowHosts, AccusesNobodyOnNoise) {
  EXPECT_LE(score_searches(100, 256, 0, 1, 0.05).with_a_false_accusation, 1);
  for (const std::size_t hosts : {3U, 4U, 8U}) {
    EXPECT_LE(score_searches(1000, hosts, 0, 1, 0.4).with_a_false_accusation, 10);
  }
}

TEST(SlowHosts, ConfirmsEachHostOfASmallFleetWithTwoSoundPartners) {
  for (std::size_t hosts = 3; hosts <= 9; ++hosts) {
    for (std::size_t slow = 0; slow < hosts; ++slow) {
      SimulatedFleet simulated(hosts);
      simulated.shares[slow] = 0.7;
      const SlowHostSearch search = simulated.search();
      EXPECT_EQ(search.slow_hosts, HostNames{std::to_string(slow)});
      EXPECT_GE(search.hosts[slow].partners.size(), 2U);
      EXPECT_TRUE(search.slow_links.empty());
    }
  }
}

TEST(SlowHosts, ConfirmsAHostThatWaversAmongSteadyPeers) {
  SimulatedFleet simulated(4, 0.002);
  int tests = 0;
  simulated.path = [&](auto from, auto to) {
    return from == 2 || to == 2 ? 0.7 / (1 + tests++ % 3) : 1;
  };
  EXPECT_EQ(simulated.search().slow_hosts, HostNames{"2"});
}

TEST(SlowHosts, FindsAThirdOfTheFleetAndAHostThatCannotConnect) {
  SimulatedFleet simulated(96);
  std::fill_n(simulated.shares.begin(), 31, 0.6);
  simulated.shares[31] = 0;
  std::ranges::shuffle(simulated.shares, std::mt19937(3));
  const SlowHostSearch search = simulated.search();
  for (std::size_t i = 0; i < 96; ++i) {
    EXPECT_EQ(search.hosts[i].state, simulated.shares[i] < 1 ? "slow" : "sound") << i;
  }
}

SimulatedFleet four_hosts_and_two_far_away() {
  SimulatedFleet simulated(6);
  simulated.fleet.hosts[4].zone = simulated.fleet.hosts[5].zone = "b";
  simulated.path = [](auto from, auto to) { return (from < 4) == (to < 4) ? 1 : 0.3; };
  return simulated;
}

TEST(SlowHosts, AFarZoneIsNoOutlierButItsSlowHostIs) {
  SimulatedFleet simulated = four_hosts_and_two_far_away();
  for (const HostSpeed& host : simulated.search().hosts) EXPECT_EQ(host.state, "sound");
  simulated.shares[5] = 0.1;
  EXPECT_EQ(simulated.search().slow_hosts, HostNames{"5"});
}

TEST(SlowHosts, StaysUndecidedWhereTheZoneLinkHidesWhichOfTwoIsSlow) {
  SimulatedFleet simulated = four_hosts_and_two_far_away();
  simulated.shares[5] = 0.5;
  const SlowHostSearch search = simulated.search();
  EXPECT_EQ(search.hosts[4].state, "undecided");
  EXPECT_EQ(search.hosts[5].state, "undecided");
}

TEST(SlowHosts, AHostWithoutAZoneAndWithLongRoundTripsMayOnlyBeFar) {
  SimulatedFleet simulated(5);
  for (SearchedHost& host : simulated.fleet.hosts) host.zone.reset();
  simulated.shares[2] = 0.2;
  simulated.rtt_us = [](auto from, auto to) { return from == 2 || to == 2 ? 2000.0 : 30.0; };
  EXPECT_EQ(simulated.search().hosts[2].state, "far");
}

TEST(SlowHosts, BlamesABadLinkAndNeitherOfItsEnds) {
  SimulatedFleet simulated(16);
  simulated.path = [](auto from, auto to) { return from + to == 13 && from * to == 42 ? 0.5 : 1; };
  const SlowHostSearch search = simulated.search();
  EXPECT_TRUE(search.slow_hosts.empty());
  ASSERT_EQ(search.slow_links.size(), 1U);
  EXPECT_EQ(search.slow_links[0].hosts, (HostNames{"6", "7"}));
}

// Every eighth host shares a rack, and rack 3 has a slow uplink. Host 20 is slow by itself.
SimulatedFleet racks_with_a_slow_uplink() {
  SimulatedFleet simulated(64);
  simulated.path = [](auto from, auto to) { return (from % 8 == 3) != (to % 8 == 3) ? 0.5 : 1; };
  simulated.shares[20] = 0.6;
  return simulated;
}

TEST(SlowHosts, NamesTheSwitchOfASlowUplink) {
  SimulatedFleet simulated = racks_with_a_slow_uplink();
  for (std::size_t i = 0; i < 64; ++i) {
    simulated.fleet.hosts[i].path = {"spine", "rack" + std::to_string(i % 8)};
  }
  const SlowHostSearch search = simulated.search();
  EXPECT_EQ(search.slow_hosts, HostNames{"20"});
  ASSERT_EQ(search.slow_uplinks.size(), 1U);
  EXPECT_EQ(search.slow_uplinks[0].switch_name, "rack3");
  EXPECT_TRUE(search.slow_links.empty());
}

TEST(SlowHosts, FindsTheHostsBehindASlowUplinkWithoutATopology) {
  const SlowHostSearch search = racks_with_a_slow_uplink().search();
  EXPECT_EQ(search.slow_hosts, HostNames{"20"});
  EXPECT_FALSE(search.slow_uplinks.empty());
  for (const SlowPath& uplink : search.slow_uplinks) {
    for (const std::string& name : uplink.hosts) EXPECT_EQ(std::stoul(name) % 8, 3U);
  }
}

TEST(SlowHosts, OnlyAnExpectedRateShowsAFleetThatIsSlowThroughout) {
  SimulatedFleet simulated(16);
  std::ranges::fill(simulated.shares, 0.6);
  EXPECT_EQ(simulated.search().groups.at(0).below_expected, std::nullopt);
  simulated.fleet.expected_rate = Bandwidth{1e11};
  EXPECT_EQ(simulated.search().groups.at(0).below_expected, true);
  EXPECT_TRUE(simulated.search().slow_hosts.empty());
  simulated.fleet.expected_rate = Bandwidth{6.3e10};
  EXPECT_EQ(simulated.search().groups.at(0).below_expected, false);
}

}  // namespace
}  // namespace shakedown::net
