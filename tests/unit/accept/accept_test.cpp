#include "accept/order.h"
#include "core/json.h"
#include "records/run_directory.h"
#include "report/acceptance/pages.h"
#include "support/support.h"

namespace shakedown::acceptance {
namespace {

using stage::Examination;
using stage::Finding;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The records of six hosts with a GPU each, which pass until a test spoils them.
struct Delivery {
  Hosts hosts = {{"h1"}, {"h2"}, {"h3"}, {"h4"}, {"h5"}, {"h6"}};
  Agreement agreement{.instance_ids = {{"h2", "i-0abc"}}};
  Examination gate{.stage = "preflight"};
  Examination burn{.stage = "burn"};
  Examination fabric{.stage = "fabric"};
  std::vector<SoakLap> laps;

  Delivery() {
    for (const Host& host : hosts) {
      gate.devices.push_back({host.name, "GPU 0", "H100", "GPU-of-" + host.name, ""});
      burn.figures.push_back({"compute", host.name, "GPU 0", 700, "TFLOPS"});
      fabric.figures.push_back({"rail", host.name, "mlx5_0", 390, "Gbit/s"});
    }
  }

  Evidence evidence() const {
    Evidence evidence{.plan = {.candidate = {.name = candidate_name, .hosts = hosts}}};
    const auto add = [&](const auto& record) {
      evidence.own_records.push_back({record.record_type, to_text(Json(record)), {}});
    };
    add(agreement);
    for (const Examination& examination : {gate, burn, fabric}) add(examination);
    for (const SoakLap& lap : laps) add(lap);
    return evidence;
  }
  JudgedCluster judged() const { return judge_cluster(evidence()); }
};

Finding slow_gpu_of(const std::string& host, bool confirmed) {
  return {.check = "compute",
          .part = stage::Part::gpu,
          .host = host,
          .device = "GPU 0",
          .yardstick = stage::Yardstick::peers,
          .text = "computes at 84% of its peers",
          .at_s = 1.8e9,
          .confirmed = confirmed,
          .evidence = {"588, 590, 587"},
          .reproduce = "dcgmi diag -r 3"};
}

std::vector<std::string> hosts_that_are(const JudgedCluster& judged, HealthState state) {
  std::vector<std::string> names;
  for (const JudgedHost& host : judged.hosts) {
    if (host.state == state) names.push_back(host.name);
  }
  return names;
}

stage::Expected expected_of(const TypeTable& table, const std::string& type,
                            const std::string& model, int gpus) {
  Agreement agreement{.instance_type = type};
  table.complete(agreement, model, gpus);
  return agreement.terms.expected;
}

}  // namespace

TEST(Acceptance, AcceptsOnlyHostsThatEveryStageMeasured) {
  Delivery delivery;
  EXPECT_EQ(delivery.judged().verdict, Outcome::accept);
  delivery.fabric.figures.pop_back();
  EXPECT_EQ(delivery.judged().verdict, Outcome::inconclusive);
  EXPECT_THAT(hosts_that_are(delivery.judged(), HealthState::unchecked), ElementsAre("h6"));
  EXPECT_THAT(delivery.judged().unchecked.at(0), HasSubstr("fabric (h6)"));
}

TEST(Acceptance, ASoakOrAJobThatNeverRanBarsAnAccept) {
  Delivery soak;
  soak.agreement.soak = Seconds{60};
  EXPECT_EQ(soak.judged().verdict, Outcome::inconclusive);
  Delivery job;
  job.agreement.has_job = true;
  EXPECT_EQ(job.judged().verdict, Outcome::inconclusive);
}

TEST(Acceptance, ClaimsWhatWasConfirmedAndNothingElse) {
  Delivery delivery;
  delivery.burn.findings = {slow_gpu_of("h5", false)};
  EXPECT_EQ(delivery.judged().verdict, Outcome::inconclusive);
  delivery.burn.findings.push_back(slow_gpu_of("h2", true));
  const JudgedCluster judged = delivery.judged();
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_THAT(hosts_that_are(judged, HealthState::fail), ElementsAre("h2"));
  const std::string claim = to_markdown(claim_document(delivery.evidence(), judged));
  for (const char* part : {"i-0abc", "GPU-of-h2", "84% of its peers", "2027-01-15T08:00:00Z",
                           "588, 590, 587", "dcgmi diag -r 3"}) {
    EXPECT_THAT(claim, HasSubstr(part));
  }
  EXPECT_THAT(claim, Not(HasSubstr("h5")));
}

TEST(Acceptance, HostsBehindASlowSwitchAreNeitherBlamedNorGood) {
  Delivery delivery;
  delivery.fabric.findings = {{.check = "uplink",
                               .part = stage::Part::switch_,
                               .device = "leaf2",
                               .confirmed = true,
                               .hosts_behind = {"h3", "h4"}}};
  const JudgedCluster judged = delivery.judged();
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_THAT(hosts_that_are(judged, HealthState::fail), ElementsAre());
  EXPECT_THAT(hosts_that_are(judged, HealthState::unchecked), ElementsAre("h3", "h4"));
}

TEST(Acceptance, ASoakSaysWhatItExcludesAndConfirmsAFaultThatRecurs) {
  Delivery delivery;
  delivery.laps.assign(4, {.length = Seconds{3600}, .loaded = 6});
  // Three faults in one host-day.
  EXPECT_NEAR(*delivery.judged().soak->excluded_faults_per_1000_host_days, 2996, 1);
  delivery.laps[0].findings = {slow_gpu_of("h1", false)};
  EXPECT_EQ(delivery.judged().verdict, Outcome::inconclusive);
  delivery.laps[2].findings = {slow_gpu_of("h1", false)};
  const JudgedCluster judged = delivery.judged();
  EXPECT_EQ(judged.verdict, Outcome::reject);
  EXPECT_EQ(judged.findings.size(), 1U);
  EXPECT_EQ(judged.soak->faults, 2U);
  EXPECT_FALSE(judged.soak->excluded_faults_per_1000_host_days);
}

TEST(Acceptance, AHostThatGoesDownCountsAmongTheSoaksFaults) {
  Delivery delivery;
  delivery.laps = {{.length = Seconds{60}, .loaded = 6}};
  Evidence evidence = delivery.evidence();
  const Examination losses{.stage = soak_stage_name + losses_suffix,
                           .findings = {{.check = "reachable", .host = "h1", .confirmed = true}}};
  evidence.own_records.push_back({Examination::record_type, to_text(Json(losses)), {}});
  EXPECT_EQ(judge_cluster(evidence).soak->faults, 1U);
}

TEST(AfterRepairs, MeasuresTheChangedHostsBesideThreePeers) {
  Delivery before;
  before.burn.findings = {slow_gpu_of("h2", true)};
  Delivery now;
  now.gate.devices[1].uuid = "GPU-new";
  EXPECT_EQ(take_over(before.judged(), now.hosts, now.agreement, now.gate).figures.size(), 4U);
  EXPECT_THAT(now.agreement.carried_over, ElementsAre("h5", "h6"));

  now.gate.devices[5].uuid = "GPU-swapped-in-silence";
  take_over(before.judged(), now.hosts, now.agreement, now.gate);
  EXPECT_THAT(now.agreement.carried_over, ElementsAre("h5"));
}

TEST(AfterRepairs, APassUnderEasierTermsIsNotTakenOver) {
  Delivery before;
  before.burn.findings = {slow_gpu_of("h2", true)};
  Delivery now;
  now.agreement.terms.promised = Bandwidth{400e9};
  take_over(before.judged(), now.hosts, now.agreement, now.gate);
  EXPECT_THAT(now.agreement.carried_over, ElementsAre());
}

TEST(AfterRepairs, KnowsABadGpuUnderAnotherHostsNameTwoRepairsLater) {
  Delivery first;
  first.burn.findings = {slow_gpu_of("h2", true)};
  Delivery second;
  second.gate.devices[1].uuid = "GPU-new";
  take_over(first.judged(), second.hosts, second.agreement, second.gate);
  EXPECT_EQ(second.judged().verdict, Outcome::accept);

  Delivery third;
  third.gate.devices[1].uuid = "GPU-new";
  third.gate.devices[3].uuid = "GPU-of-h2";
  take_over(second.judged(), third.hosts, third.agreement, third.gate);
  const JudgedCluster judged = third.judged();
  EXPECT_THAT(hosts_that_are(judged, HealthState::fail), ElementsAre("h4"));
  EXPECT_THAT(judged.findings.at(0).text, HasSubstr("failed as h2, GPU 0"));
}

TEST(TypeTable, HoldsNoHostToTheFiguresOfOtherHardware) {
  const TypeTable table{{}};
  const stage::Expected p5 = expected_of(table, "p5", "NVIDIA H100 80GB HBM3", 8);
  EXPECT_EQ(p5.tflops, 545);
  EXPECT_EQ(p5.network, Bandwidth{3200e9});
  EXPECT_FALSE(p5.host_copy_gb_per_s);
  const stage::Expected half = expected_of(table, "p5", "NVIDIA H100 80GB HBM3", 4);
  EXPECT_EQ(half.tflops, 545);
  EXPECT_FALSE(half.network || half.host_busbw_gb_per_s || half.peer_copy_gb_per_s);
  EXPECT_FALSE(expected_of(table, "unheard-of", "NVIDIA H100 PCIe", 8).tflops);
  EXPECT_FALSE(expected_of(table, "unheard-of", "NVIDIA GH200 480GB", 1).tflops);
  EXPECT_FALSE(expected_of(table, "", "NVIDIA A100-SXM4-40GB", 8).memory_gb_per_s);
  EXPECT_EQ(expected_of(table, "", "NVIDIA A100-SXM4-80GB", 8).memory_gb_per_s, 1173);
}

TEST(TypeTable, TakesTheUsersTypesWithTheirSources) {
  const test::TemporaryFolder folder;
  const TypeTable table{{folder.write("types.toml",
                                      "[gpus.\"H100 PCIe\"]\ntflops = 400\nsource = \"our lab\"\n"
                                      "[types.box]\ngpu = \"H100 PCIe\"\naccelerators = 4\n"
                                      "network = \"200Gbit\"\nsource = \"the order\"\n")}};
  Agreement agreement{.instance_type = "BOX"};
  table.complete(agreement, "NVIDIA H100 PCIe", 4);
  EXPECT_EQ(agreement.terms.expected.tflops, 400);
  EXPECT_EQ(agreement.terms.expected.network, Bandwidth{200e9});
  EXPECT_THAT(agreement.sources, ElementsAre("box: the order", "H100 PCIe: our lab"));

  const std::string slip = folder.write("slip.toml", "[gpus.X]\nsource = \"x\"\ntflop = 1\n");
  EXPECT_EQ(test::error_from([&] { const TypeTable bad{{slip}}; }).where.line, 3U);
}

TEST(Acceptance, ExpectsNoFabricThatTheProviderHasNotPublished) {
  const TypeTable table{std::vector<std::string>{}};
  EXPECT_TRUE(expected_of(table, "p6e-gb200", "", 4).network);
  EXPECT_FALSE(expected_of(table, "p6e-gb300", "", 4).network);
  EXPECT_FALSE(expected_of(table, "p6e-gb300", "", 4).adapters);
}

}  // namespace shakedown::acceptance
