#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "diagnose/host/busy_gpus.h"
#include "diagnose/waits.h"
#include "diagnose/waits_look.h"

namespace shakedown::diagnose {
namespace {

using testing::HasSubstr;

// Host hN has the ranks from N times `per_host`.
WaitsSeen waits_of_hosts(int hosts, const std::function<double(int rank, int slice)>& working,
                         int per_host = 1) {
  WaitsSeen seen;
  for (int rank = 0; rank < hosts * per_host; ++rank) {
    RankWaits waits{.rank = rank, .queueing = std::vector(20, 0.0)};
    for (int slice = 0; slice < 20; ++slice) waits.working.push_back(working(rank, slice));
    seen.hosts["h" + std::to_string(rank / per_host)].ranks.push_back(waits);
  }
  return seen;
}

std::vector<int> straggling_ranks(const WaitsSeen& seen) {
  std::vector<int> ranks;
  for (const Straggler& one : find_stragglers(seen).found)
    ranks.push_back(one.culprit.rank.value_or(-1));
  return ranks;
}

TEST(Stragglers, TheRankThatDoesNotWaitIsNamedWithItsLinks) {
  WaitsSeen seen = waits_of_hosts(4, [](int rank, int) { return rank == 2 ? 0.98 : 0.92; });
  seen.hosts["h2"].link_trouble = {{"dropped packets", 0}, {"TCP retransmissions", 31}};
  const Stragglers result = find_stragglers(seen);
  ASSERT_EQ(result.found.size(), 1U);
  EXPECT_EQ(result.found[0].culprit.evidence,
            "rank 2 on h2 holds the others up: it waits for 2% of the time, and they for 8%; its "
            "links showed TCP retransmissions (31)");
  EXPECT_FALSE(result.unchecked);
}

TEST(Stragglers, OneHostOfTwoStandsOutWithAllItsRanks) {
  EXPECT_THAT(straggling_ranks(waits_of_hosts(
                  2, [](int rank, int) { return rank < 2 ? 0.9 : 0.8; }, 2)),
              testing::UnorderedElementsAre(0, 1));
}

TEST(Stragglers, NoiseSavesAndHangsAccuseNobody) {
  std::mt19937 random{1};
  std::normal_distribution<double> noisy{0.8, 0.03};
  EXPECT_TRUE(
      straggling_ranks(waits_of_hosts(256, [&](int, int) { return noisy(random); })).empty());
  const auto saves = [](int rank, int slice) { return rank != 0 && slice % 5 == 0 ? 0.1 : 0.9; };
  EXPECT_TRUE(straggling_ranks(waits_of_hosts(4, saves)).empty());
  EXPECT_TRUE(straggling_ranks(waits_of_hosts(4, [](int rank, int) { return rank == 0; })).empty());
}

TEST(Stragglers, AHeavyPipelineStageIsNoneButMayHoldOne) {
  const auto stages = [](int rank, int) { return rank >= 12 ? 0.85 : 0.7; };
  EXPECT_TRUE(straggling_ranks(waits_of_hosts(16, stages)).empty());
  EXPECT_EQ(straggling_ranks(waits_of_hosts(
                16, [&](int rank, int) { return rank == 13 ? 0.95 : stages(rank, 0); })),
            std::vector{13});
}

TEST(Stragglers, QueueingForAProcessorCountsOnlyAgainstAHostOfItsOwn) {
  WaitsSeen seen = waits_of_hosts(4, [](int rank, int) { return rank == 1 ? 0.95 : 0.75; });
  seen.hosts["h1"].ranks[0].queueing.assign(20, 0.18);
  EXPECT_THAT(find_stragglers(seen).found.at(0).culprit.evidence,
              HasSubstr("queue for a processor"));
  seen.share_a_machine = true;
  EXPECT_TRUE(straggling_ranks(seen).empty());
  seen.hosts["h1"].ranks[0].computing = 0.02;
  EXPECT_EQ(straggling_ranks(seen), std::vector{1});
}

TEST(Stragglers, WhatCannotBeTimedIsSaidToBeUnchecked) {
  EXPECT_TRUE(find_stragglers(waits_of_hosts(4, [](int, int) { return 1; })).unchecked);
  WaitsSeen seen = waits_of_hosts(4, [](int, int) { return 0.5; });
  seen.hosts["h3"] = {};
  EXPECT_TRUE(find_stragglers(seen).unchecked);
}

TEST(Stragglers, ADataLoaderIsTheRanksOwnTime) {
  EXPECT_TRUE(is_waiting_for_peers("futex_wait_queue_me", true));
  EXPECT_FALSE(is_waiting_for_peers("poll_schedule_timeout.constprop.0", true));
  EXPECT_TRUE(is_waiting_for_peers("poll_schedule_timeout.constprop.0", false));
  EXPECT_FALSE(is_waiting_for_peers("hrtimer_nanosleep", false));
}

Stragglers stragglers_by_gpus(const std::string& first, const std::string& second,
                              const std::vector<RankToTime>& ranks = {{2, 71}, {3, 72}}) {
  const std::string sound = "0, GPU-a, 100, 1980, 60, 0x0000000000000000\n";
  WaitsSeen seen;
  seen.hosts["h0"] = {{{0, true}}, gpus_at_work({sound, sound}, "", {{0, 70}})};
  seen.hosts["h1"] = {{{2, true}},
                      gpus_at_work({sound + first, sound + second}, "72, GPU-b\n", ranks)};
  return find_stragglers(seen);
}

TEST(Stragglers, OnGpusOnlyALastingThrottleOfTheJobsOwnGpuNamesAnyone) {
  const std::string hot = "1, GPU-b, 100, 1200, 88, 0x0000000000000020\n";
  const std::string capped = "1, GPU-b, 100, 1500, 70, 0x0000000000000004\n";
  EXPECT_EQ(stragglers_by_gpus(hot, hot).found.at(0).culprit.evidence,
            "GPU 1 of rank 3 on h1 is throttled to 1200 MHz at 88 C, while the job's others run at "
            "1980 MHz");
  EXPECT_TRUE(stragglers_by_gpus(hot, capped).found.empty());
  EXPECT_TRUE(stragglers_by_gpus(hot, hot, {{2, 71}}).found.empty());
  EXPECT_TRUE(stragglers_by_gpus(capped, capped).unchecked);
}

}  // namespace
}  // namespace shakedown::diagnose
