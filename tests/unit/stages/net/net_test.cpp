#include <set>

#include "stages/net/notes.h"
#include "stages/net/simulated_network.h"
#include "support/support.h"

namespace shakedown::net {
namespace {

Link link_named(const std::vector<Link>& links, const std::string& from, const std::string& to) {
  const auto found = std::ranges::find_if(
      links, [&](const Link& link) { return link.from == from && link.to == to; });
  return found == links.end() ? Link{} : *found;
}

TEST(RoundRobin, EveryTwoHostsMeetOnceAndNoHostTwiceInARound) {
  for (std::size_t count = 2; count <= 33; ++count) {
    const RoundRobin schedule(hosts_in_two_zones(count));
    EXPECT_EQ(static_cast<std::size_t>(schedule.rounds()), count % 2 == 0 ? count - 1 : count);
    std::multiset<std::pair<std::uint32_t, std::uint32_t>> met;
    for (int round = 0; round < schedule.rounds(); ++round) {
      std::set<std::uint32_t> busy;
      for (const Direction& pair : schedule.round(round)) {
        EXPECT_TRUE(busy.insert(pair.from).second && busy.insert(pair.to).second);
        met.insert(std::minmax(pair.from, pair.to));
      }
    }
    EXPECT_EQ(met.size(), count * (count - 1) / 2);
    EXPECT_EQ(std::adjacent_find(met.begin(), met.end()), met.end());
  }
}

TEST(Net, KeepsAPairAloneApartFromItsShareOfTheUplink) {
  const SimulatedNet net = simulate_net(8, {});
  EXPECT_EQ(net.result.rounds, 7);
  EXPECT_EQ(net.result.pairs.size(), 56U);
  EXPECT_EQ(net.coverage.pairs_alone, 56U);
  const Link pair = link_named(net.result.pairs, "h0", "h7");
  EXPECT_EQ(pair.throughput_bits_per_s, 1e9);
  EXPECT_EQ(pair.shared_bits_per_s, 0.25e9);
  const Link across = link_named(net.result.zone_pairs, "a", "b");
  EXPECT_EQ(across.throughput_bits_per_s, 1e9);
  EXPECT_EQ(across.spread.value_or(PairSpread{}).shared_total_bits_per_s, 1e9);
  EXPECT_EQ(across.spread.value_or(PairSpread{}).shared_senders, 4);
  EXPECT_TRUE(across.paced);
  EXPECT_EQ(link_named(net.result.zone_pairs, "a", "a").throughput_bits_per_s, 10e9);
}

TEST(Net, RunsLongOnARealClusterButNotOnOneMachine) {
  const Link real = link_named(simulate_net(8, {}).result.zone_pairs, "b", "a");
  EXPECT_EQ(real.sustained.value_or(Throughput{}).duration_s, 600);
  EXPECT_FALSE(link_named(simulate_net(8, {}, true).result.zone_pairs, "b", "a").sustained);
}

TEST(Net, SamplesRoundsWithinItsBudgetAndStillMeetsEveryHost) {
  const SimulatedNet net = simulate_net(101, {.budget = Seconds{180}});
  EXPECT_LE(net.taken.count(), 180);
  EXPECT_GE(net.taken.count(), 170);
  EXPECT_EQ(net.coverage.all_rounds, 101);
  EXPECT_THAT(net.result.rounds, testing::AllOf(testing::Gt(5), testing::Lt(101)));
  EXPECT_LT(net.coverage.pairs_alone, net.coverage.measured_pairs);
  EXPECT_THAT(net.result.unmeasured_hosts, testing::IsEmpty());
}

TEST(Net, ListsTheWorstPairOfMoreThanItKeeps) {
  constexpr std::size_t count = 200;
  const SimulatedNet net = simulate_net(count, {.budget = std::chrono::hours{8}});
  EXPECT_EQ(net.result.rounds, 199);
  EXPECT_EQ(net.coverage.measured_pairs, count * (count - 1));
  EXPECT_LE(net.result.pairs.size(), most_listed_directions + 200);
  const Link bad = link_named(net.result.pairs, "h199", "h198");
  EXPECT_EQ(bad.rtt_us.value_or(Distribution{}).median, 9000);
  const Distribution inside =
      link_named(net.result.zone_pairs, "b", "b").rtt_us.value_or(Distribution{});
  EXPECT_NEAR(inside.median, 50, 0.1);
  EXPECT_EQ(inside.max, 9000);
}

TEST(Net, WarnsOfARateThatFallsForGoodButNotOfADip) {
  const auto warnings_for = [](std::size_t first_slow, std::size_t end) {
    Throughput run{.duration_s = 600, .series_bits_per_s = std::vector<double>(60, 10e9)};
    for (std::size_t i = first_slow; i < end; ++i) run.series_bits_per_s[i] = 1e9;
    return net_warnings(hosts_in_two_zones(2), {.pairs = {{.from = "h0", .sustained = run}}});
  };
  EXPECT_THAT(warnings_for(30, 60),
              testing::ElementsAre(testing::HasSubstr("from 10 Gbit/s to 1 Gbit/s after 5 min")));
  EXPECT_THAT(warnings_for(30, 50), testing::IsEmpty());
}

}  // namespace
}  // namespace shakedown::net
