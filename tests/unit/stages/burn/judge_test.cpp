#include "stages/burn/judge.h"

#include <fmt/format.h>

#include <random>

#include "support/support.h"

namespace shakedown::burn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Sound hosts h0, h1 and so on, whose every round was the same.
Burn sound_burn(int hosts, int gpus, int rounds = 2, const std::string& model = "NVIDIA H100") {
  const Burnt burnt{.tflops = {730, 730, 730},
                    .results = {{0, "aa", 9}, {1, "bb", 9}},
                    .memory_gb_per_s = {2800, 2800, 2800},
                    .watched = {.readings = 100,
                                .link = PcieLink{5, 16},
                                .full_link = PcieLink{5, 16},
                                .before = {.uncorrected = 0},
                                .after = {.uncorrected = 0}}};
  Copies copies;
  for (int from = 0; from < gpus; ++from) {
    for (int to = 0; to < gpus; ++to) {
      copies.made.push_back({from, to, std::vector<double>(3, from == to ? 52 : 370)});
    }
  }
  Burn burn{.round_ends_s = std::vector<double>(rounds, 1.8e9)};
  for (int i = 0; i < hosts; ++i) {
    TestedHost host{.name = fmt::format("h{}", i), .copies = std::vector(rounds, copies)};
    for (int gpu = 0; gpu < gpus; ++gpu) {
      host.devices.push_back(
          {host.name, {gpu, fmt::format("GPU {}", gpu), model, model}, std::vector(rounds, burnt)});
    }
    burn.hosts.push_back(host);
  }
  return burn;
}

// With a question mark where it is not confirmed.
std::vector<std::string> accused_in(const Burn& burn, const stage::Expected& expected = {}) {
  std::vector<std::string> names;
  for (const stage::Finding& finding : judge_burn(burn, expected).findings) {
    names.push_back(fmt::format("{}/{}/{}{}", finding.host, finding.device, finding.check,
                                finding.confirmed ? "" : "?"));
  }
  return names;
}

bool bars_acceptance(const Burn& burn) {
  return std::ranges::any_of(judge_burn(burn, {}).unchecked, &stage::Unchecked::is_essential);
}

void set_links(Burn& burn, PcieLink link, double gb_per_s) {
  for (TestedHost& host : burn.hosts) {
    for (Burnt& burnt : host.devices.at(0).rounds) burnt.watched.link = link;
    for (Copies& copies : host.copies) copies.made.at(0).gb_per_s.assign(3, gb_per_s);
  }
}

TEST(Burn, HoldsNothingAgainstSoundHostsAndLeavesNothingUnchecked) {
  const stage::Examination examination = judge_burn(sound_burn(2, 4, 1), {.tflops = 600});
  EXPECT_THAT(examination.findings, IsEmpty());
  EXPECT_THAT(examination.unchecked, IsEmpty());
  EXPECT_THAT(examination.warnings, IsEmpty());
}

TEST(Burn, ConfirmsASlowDeviceOnlyInASecondRound) {
  for (const int rounds : {1, 2}) {
    Burn burn = sound_burn(4, 8, rounds);
    for (Burnt& burnt : burn.hosts[1].devices[2].rounds) burnt.tflops = {600, 600, 600};
    EXPECT_THAT(accused_in(burn),
                ElementsAre(rounds == 1 ? "h1/GPU 2/compute?" : "h1/GPU 2/compute"));
  }
}

TEST(Burn, ClearsADeviceThatWasSlowOrHotInOneRoundOnly) {
  Burn burn = sound_burn(4, 8);
  burn.hosts[1].devices[2].rounds[0].tflops = {600, 600, 600};
  burn.hosts[1].devices[2].rounds[0].watched.throttled_readings = 50;
  EXPECT_THAT(accused_in(burn), IsEmpty());
  EXPECT_EQ(judge_burn(burn, {}).warnings.size(), 1U);
}

TEST(Burn, NeverClearsAWrongResultThatDoesNotComeAgain) {
  Burn burn = sound_burn(2, 1);
  burn.hosts[1].devices[0].rounds[0].results.push_back({1, "bc", 1});
  EXPECT_THAT(accused_in(burn), ElementsAre("h1/GPU 0/results?"));
}

TEST(Burn, AccusesNobodyWhereTheVoteIsSplit) {
  Burn burn = sound_burn(2, 1);
  for (Burnt& burnt : burn.hosts[1].devices[0].rounds) burnt.results[0].digest = "ab";
  EXPECT_THAT(accused_in(burn), IsEmpty());
  EXPECT_TRUE(bars_acceptance(burn));
}

TEST(Burn, LetsOnlyLikeDevicesVote) {
  Burn burn = sound_burn(3, 2);
  for (TestedDevice& device : burn.hosts[2].devices) {
    device.identity.kind += " with another cuBLAS";
    for (Burnt& burnt : device.rounds) burnt.results[0].digest = "ab";
  }
  EXPECT_THAT(accused_in(burn), IsEmpty());
  EXPECT_FALSE(bars_acceptance(burn));
}

TEST(Burn, DoesNotBlameTheHardwareForWhatAllDevicesDo) {
  Burn unsteady = sound_burn(3, 1);
  Burn failing = sound_burn(3, 1);
  for (std::size_t host = 0; host < 3; ++host) {
    for (Burnt& burnt : unsteady.hosts[host].devices[0].rounds) {
      burnt.results.push_back({0, std::to_string(host), 1});
    }
    for (Burnt& burnt : failing.hosts[host].devices[0].rounds) {
      burnt = {.failure = Failure{"illegal address", true}};
    }
  }
  for (const Burn& burn : {unsteady, failing}) {
    EXPECT_THAT(accused_in(burn), IsEmpty());
    EXPECT_TRUE(bars_acceptance(burn));
  }
}

TEST(Burn, FailsAFleetThatIsSlowEverywhereAsAWhole) {
  const auto findings = judge_burn(sound_burn(3, 2), {.tflops = 900}).findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_TRUE(findings[0].confirmed && findings[0].part == stage::Part::fleet);
  EXPECT_THAT(findings[0].hosts_behind, ElementsAre("h0", "h1", "h2"));
}

TEST(Burn, NamesASingleSlowWayBetweenTwoGpus) {
  Burn burn = sound_burn(1, 4);
  for (Copies& copies : burn.hosts[0].copies) copies.made[7].gb_per_s = {180, 180, 180};
  EXPECT_THAT(accused_in(burn), ElementsAre("h0/GPU 1/peer-copy"));
  EXPECT_THAT(judge_burn(burn, {}).findings.at(0).text, HasSubstr("copies to GPU 3 at 180 GB/s"));
}

TEST(Burn, LetsTheWaysBetweenCardsDifferIfTheyDoOnEveryHost) {
  Burn burn = sound_burn(3, 4, 2, "NVIDIA L40S");
  for (TestedHost& host : burn.hosts) {
    for (Copies& copies : host.copies) {
      for (Copy& copy : copies.made) {
        if (copy.from == 3 || copy.to == 3) copy.gb_per_s = {12, 12, 12};
      }
    }
  }
  EXPECT_THAT(accused_in(burn), IsEmpty());
}

TEST(Burn, FailsAPcieLinkThatIsLowOnEveryHostUnlessThatIsByDesign) {
  Burn burn = sound_burn(1, 1);
  set_links(burn, {1, 16}, 3);
  EXPECT_THAT(accused_in(burn), ElementsAre("h0/GPU 0/pcie-link"));
  set_links(burn, {5, 8}, 26);
  EXPECT_THAT(accused_in(burn), ElementsAre("h0/GPU 0/pcie-link"));
  // An older server.
  set_links(burn, {4, 16}, 26);
  EXPECT_THAT(accused_in(burn), IsEmpty());
  // Grace.
  set_links(burn, {4, 1}, 200);
  EXPECT_THAT(accused_in(burn), IsEmpty());
}

TEST(Burn, FindsTheOneOf512HostsThatIsTenPercentSlow) {
  std::mt19937 random{7};
  std::normal_distribution<double> noise{1, 0.02};
  Burn burn = sound_burn(512, 1);
  for (TestedHost& host : burn.hosts) {
    for (Burnt& burnt : host.devices[0].rounds) {
      for (double& tflops : burnt.tflops) tflops *= noise(random) * (host.name == "h99" ? 0.9 : 1);
    }
  }
  EXPECT_THAT(accused_in(burn), ElementsAre("h99/GPU 0/compute"));
}

}  // namespace
}  // namespace shakedown::burn
