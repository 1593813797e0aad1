#include "stages/fabric/inquiry.h"

#include <random>

#include "support/support.h"

namespace shakedown::fabric {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

constexpr double simulated_rail_rate = 100e9;

// Hosts h0, h1, ... under leaves of eight.
class SimulatedFabric final : public Gauge {
 public:
  SimulatedFabric(std::size_t count, int rail_count, int gpu_count = 0, std::size_t zones = 1) {
    gpus = gpu_count;
    for (std::size_t i = 0; i < count; ++i) {
      hosts.push_back({"h" + std::to_string(i), 1, "z" + std::to_string(i * zones / count)});
      paths[hosts.back().name] = {"spine", "leaf" + std::to_string(i / 8)};
    }
    for (int i = 0; i < rail_count; ++i) {
      Rail& rail = rails.emplace_back(Rail{"rail" + std::to_string(i)});
      for (const Host& host : hosts) rail.ends[host.name].adapter = "nic" + std::to_string(i);
    }
  }

  Pending start(const std::vector<Load>& loads, Seconds duration) override {
    elapsed += duration + Seconds{1};
    std::vector<Reading> readings;
    for (const Load& load : loads) {
      const double luck = std::normal_distribution(0.0, noise)(random);
      const double rate = rate_of(load) * (1 + (noise_may_help ? luck : -std::abs(luck)));
      Reading& reading = readings.emplace_back(Reading{.text = "from " + load.hosts[0].name});
      reading.is_wrong = std::ranges::count(load.hosts, corrupt, &Host::name) > 0;
      if (rate > 0 && !reading.is_wrong) reading.bits_per_s = rate;
    }
    return [readings] { return readings; };
  }
  std::string command_for(const Load&) const override { return "simulate"; }
  std::optional<std::string> doubt() const override { return why_doubted; }
  Seconds now() const override { return elapsed; }

  // Each confirmed finding as "part host device yardstick", without the parts that are empty.
  std::vector<std::string> culprits() {
    Inquiry inquiry{*this, hosts, paths, terms};
    examine_insides(inquiry);
    examine_rails(inquiry);
    examine_host_rates(inquiry, true);
    examine_groups(inquiry);
    examine_wrong_sums(inquiry);
    found = inquiry.found;
    rounds = inquiry.rounds;
    std::vector<std::string> names;
    for (const stage::Finding& finding : found.findings) {
      std::string name = (finding.confirmed ? "" : "unconfirmed ") + name_of(finding.part);
      for (const std::string& word : {finding.host, finding.device, name_of(finding.yardstick)}) {
        if (!word.empty()) name += " " + word;
      }
      EXPECT_GE(finding.evidence.size(), 2U) << name;
      names.push_back(name);
    }
    return names;
  }

  bool is_blocked() const {
    return std::ranges::any_of(found.unchecked, &stage::Unchecked::is_essential);
  }

  Hosts hosts;
  Inquiry::Paths paths;
  stage::Terms terms{.level = stage::Level::quick};
  // The share of its rate that is left to "h3", "h3/nic1", "h3/gpu2", "nic1", "leaf2" or "z1".
  std::map<std::string, double> shares;
  std::string corrupt;
  std::optional<std::string> why_doubted;
  double noise = 0.02;
  bool noise_may_help = false;
  std::mt19937 random{1};
  Seconds elapsed{0};
  stage::Examination found;
  int rounds = 0;

 private:
  double share_of(const std::string& part) const {
    return shares.contains(part) ? shares.at(part) : 1;
  }

  double rate_of(const Load& load) const {
    if (load.shape == Load::Shape::inside) {
      double share = 1;
      for (int gpu = 0; gpu < gpus; ++gpu) {
        if (!load.gpus.empty() && std::ranges::count(load.gpus, gpu) == 0) continue;
        share *= share_of(load.hosts[0].name + "/gpu" + std::to_string(gpu));
      }
      return 400 * 8e9 * share;
    }
    if (load.shape == Load::Shape::fan) {
      const Host& hub = load.hosts[0];
      return std::min(rate_of({.hosts = {hub, hub}}), rate_of({.hosts = {hub, load.hosts[1]}}) +
                                                          rate_of({.hosts = {hub, load.hosts[2]}}));
    }
    const bool leaves_leaf = paths.at(load.hosts.front().name) != paths.at(load.hosts.back().name);
    double sum = 0;
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      if (load.rail.value_or(rail) != rail) continue;
      const std::string nic = "nic" + std::to_string(rail);
      double share = share_of(nic);
      for (const Host& host : load.hosts) {
        share = std::min({share, share_of(host.name), share_of(host.name + "/" + nic),
                          share_of(host.zone.value_or("")),
                          leaves_leaf ? share_of(paths.at(host.name).back()) : 1});
      }
      sum += share * simulated_rail_rate;
    }
    return sum;
  }
};

TEST(Fabric, ASoundFleetHasAFigureForEveryAdapterAndNoFinding) {
  for (const std::size_t hosts : {2U, 3U, 4U, 5U, 8U, 33U}) {
    SimulatedFabric fabric{hosts, 2};
    fabric.terms.promised = Bandwidth{2 * simulated_rail_rate};
    EXPECT_THAT(fabric.culprits(), IsEmpty()) << hosts;
    EXPECT_FALSE(fabric.is_blocked()) << hosts;
    const auto& figures = fabric.found.figures;
    EXPECT_EQ(std::ranges::count(figures, "rail", &stage::Figure::check), 2 * hosts);
    EXPECT_EQ(figures.back().device, std::to_string(hosts) + " hosts");
    EXPECT_NEAR(figures.back().value.value_or(0), 100, 8);
  }
}

TEST(Fabric, NamesTheOneSlowRailOfAHost) {
  for (const std::size_t hosts : {3U, 4U, 9U}) {
    SimulatedFabric fabric{hosts, 4};
    fabric.shares["h1/nic2"] = 0.6;
    EXPECT_THAT(fabric.culprits(), ElementsAre("adapter h1 nic2 peers")) << hosts;
  }
}

TEST(Fabric, NamesTwoSlowHostsAndADeadOneButNotTheirPartners) {
  SimulatedFabric fabric{8, 1};
  fabric.terms.promised = Bandwidth{simulated_rail_rate};
  fabric.shares = {{"h0", 0.6}, {"h1", 0.6}, {"h5", 0}};
  EXPECT_THAT(fabric.culprits(),
              UnorderedElementsAre("adapter h0 nic0 peers", "adapter h1 nic0 peers",
                                   "adapter h5 nic0 peers"));
}

TEST(Fabric, AFleetAtHalfItsPromiseFailsAsAWhole) {
  SimulatedFabric fabric{8, 2, 0, 2};
  fabric.terms.promised = Bandwidth{4 * simulated_rail_rate};
  EXPECT_THAT(fabric.culprits(), ElementsAre("fleet promise"));
  EXPECT_EQ(fabric.found.findings.at(0).hosts_behind.size(), 8U);
}

TEST(Fabric, TheOneSoundHostAmongSlowOnesIsCleared) {
  SimulatedFabric fabric{4, 1};
  fabric.terms.promised = Bandwidth{simulated_rail_rate};
  fabric.shares = {{"h0", 0.6}, {"h1", 0.6}, {"h3", 0.6}};
  EXPECT_THAT(fabric.culprits(),
              ElementsAre("host h0 promise", "host h1 promise", "host h3 promise"));
}

TEST(Fabric, OfTwoHostsNeitherIsAccused) {
  SimulatedFabric fabric{2, 1};
  fabric.terms.expected.network = Bandwidth{simulated_rail_rate};
  fabric.shares["h1"] = 0.6;
  EXPECT_THAT(fabric.culprits(), ElementsAre("fleet type"));
}

TEST(Fabric, AHostThatIsCloseToItsPeersCanStillMissThePromise) {
  SimulatedFabric fabric{4, 1};
  fabric.noise = 0.002;
  fabric.terms.promised = Bandwidth{1.15 * simulated_rail_rate};
  fabric.shares["h2"] = 0.85;
  EXPECT_THAT(fabric.culprits(), ElementsAre("host h2 promise"));
}

TEST(Fabric, AZoneThatIsSlowThroughoutShowsAgainstTheOther) {
  SimulatedFabric fabric{8, 1, 0, 2};
  fabric.shares["z1"] = 0.5;
  EXPECT_THAT(fabric.culprits(), ElementsAre("fleet peers"));
  EXPECT_THAT(fabric.found.findings.at(0).hosts_behind, ElementsAre("h4", "h5", "h6", "h7"));
}

TEST(Fabric, NamesASlowUplinkAndNoneOfItsHosts) {
  SimulatedFabric fabric{64, 1};
  fabric.shares["leaf3"] = 0.5;
  EXPECT_THAT(fabric.culprits(), ElementsAre("switch leaf3 peers"));
}

TEST(Fabric, NamesARailThatIsSlowOnEveryHost) {
  SimulatedFabric fabric{16, 8, 8};
  fabric.shares["nic5"] = 0.5;
  EXPECT_THAT(fabric.culprits(), ElementsAre("switch of the rail of rail5 peers"));
}

TEST(Fabric, NamesTheGpuThatSlowsItsHost) {
  SimulatedFabric fabric{8, 8, 8};
  fabric.shares["h6/gpu7"] = 0.6;
  EXPECT_THAT(fabric.culprits(), ElementsAre("gpu h6 GPU 7 peers"));
}

TEST(Fabric, WrongSumsAreChargedToTheHostThatWasInAllOfThem) {
  SimulatedFabric fabric{8, 2, 2};
  fabric.corrupt = "h3";
  const std::vector<std::string> culprits = fabric.culprits();
  EXPECT_THAT(culprits, ::testing::Contains("host h3 health"));
  EXPECT_THAT(culprits, Each(::testing::HasSubstr(" h3 ")));
}

TEST(Fabric, RatesThatAreNotTheFabricsAccuseNobodyAndAcceptNobody) {
  SimulatedFabric fabric{8, 8, 8};
  fabric.terms.promised = Bandwidth{100 * simulated_rail_rate};
  fabric.why_doubted = "NCCL used TCP";
  EXPECT_THAT(fabric.culprits(), IsEmpty());
  EXPECT_TRUE(fabric.is_blocked());
}

TEST(Fabric, QuotesTheFailureOfTheHostsThatItCouldNotCheck) {
  SimulatedFabric fabric{8, 1, 0, 2};
  fabric.shares["h0"] = fabric.shares["z1"] = 0;
  fabric.culprits();
  const stage::Unchecked& zone = fabric.found.unchecked.at(0);
  EXPECT_THAT(zone.hosts, ElementsAre("h4", "h5", "h6", "h7"));
  EXPECT_THAT(zone.why, testing::HasSubstr("no transfer succeeded (from h4)"));
}

TEST(Fabric, HeavyNoiseAccusesNobody) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SimulatedFabric fabric{8, 1, 0, 1 + seed % 2};
    fabric.noise = 0.25;
    fabric.random.seed(seed);
    EXPECT_THAT(fabric.culprits(), IsEmpty()) << seed;
    EXPECT_FALSE(fabric.is_blocked()) << seed;
  }
}

TEST(Fabric, FindsEveryAdapterThatIsATenthSlowAmong512Hosts) {
  SimulatedFabric fabric{512, 1};
  fabric.noise_may_help = true;
  fabric.terms.promised = Bandwidth{simulated_rail_rate};
  std::vector<std::string> slow;
  for (int host = 7; host < 512; host += 23) {
    fabric.shares["h" + std::to_string(host)] = 0.9;
    slow.push_back("adapter h" + std::to_string(host) + " nic0 peers");
  }
  EXPECT_THAT(fabric.culprits(), ::testing::UnorderedElementsAreArray(slow));
  EXPECT_LT(fabric.elapsed, fabric.terms.stage_budget());
}

TEST(Fabric, GroupsGrowToTheWholeZone) {
  EXPECT_THAT(group_sizes(12, stage::Level::standard), ElementsAre(2, 4, 8, 12));
  EXPECT_THAT(group_sizes(512, stage::Level::quick), ElementsAre(2, 32, 512));
  EXPECT_THAT(group_sizes(2, stage::Level::quick), ElementsAre(2));
}

}  // namespace
}  // namespace shakedown::fabric
