#include "stages/fabric/ports.h"

#include "stages/fabric/gauge.h"
#include "support/support.h"

namespace shakedown::fabric {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Port rdma_port(const std::string& name, double gigabits) {
  return {.name = name,
          .is_rdma = true,
          .is_up = gigabits > 0,
          .rate = Bandwidth{gigabits * 1e9},
          .downs = {{"link_downed", 4}},
          .errors = {{"symbol_error", 900}},
          .earlier = {{"link_downed", 4}, {"symbol_error", 900}}};
}

// Each has one port without a cable.
Survey sound_survey() {
  Survey survey;
  for (const char* host : {"a", "b", "c", "d", "e"}) {
    survey[host] = {rdma_port("mlx5_0", 400), rdma_port("mlx5_1", 400), rdma_port("mlx5_2", 0)};
  }
  return survey;
}

std::vector<std::string> port_faults_in(const std::vector<Survey>& surveys) {
  stage::Examination found;
  judge_port_states(surveys, found);
  judge_port_counters(surveys, {}, found);
  std::vector<std::string> faults;
  for (const stage::Finding& finding : found.findings) {
    faults.push_back(finding.host + " " + finding.device + " " + finding.check +
                     (finding.confirmed ? "" : "?"));
  }
  return faults;
}

TEST(Ports, AreReadAsTheKernelShowsThem) {
  const test::TemporaryFolder sys;
  const auto write = [&](const std::string& file, const std::string& text) {
    os::write_file_atomically(sys.path() / file, text + "\n");
  };
  write("mlx5_10/ports/1/state", "1: DOWN");
  write("mlx5_2/node_guid", "0c42:a103:00b2:c3d4");
  write("mlx5_2/ports/1/state", "4: ACTIVE");
  write("mlx5_2/ports/1/rate", "400 Gb/sec (4X NDR)");
  write("mlx5_2/ports/1/counters/link_downed", "3");
  write("mlx5_2/ports/1/counters/symbol_error", "N/A (no PMA)");
  const Ports ports = read_rdma_ports(sys.path());
  ASSERT_EQ(ports.size(), 2U);
  EXPECT_EQ(ports[0].name, "mlx5_2");
  EXPECT_TRUE(ports[0].is_up);
  EXPECT_EQ(ports[0].rate, Bandwidth{400e9});
  EXPECT_EQ(ports[0].downs.at("counters/link_downed"), 3U);
  EXPECT_THAT(ports[0].errors, IsEmpty());
  EXPECT_FALSE(ports[1].is_up);
  EXPECT_THAT(read_rdma_ports(sys.path() / "absent"), IsEmpty());
}

TEST(Ports, OldCountsUnusedPortsAndOtherNamesAreNoFaults) {
  Survey survey = sound_survey();
  survey["c"][1].name = "mlx5_7";
  EXPECT_THAT(port_faults_in({survey, survey}), IsEmpty());
}

TEST(Ports, OneThatIsDownOrSlowIsNamedOnceItWasSeenTwice) {
  Survey survey = sound_survey();
  survey["b"][1] = rdma_port("mlx5_1", 0);
  survey["d"][0] = rdma_port("mlx5_0", 200);
  EXPECT_THAT(port_faults_in({survey, survey}), ElementsAre("b mlx5_1 port", "d mlx5_0 port"));
  EXPECT_THAT(port_faults_in({sound_survey(), survey}),
              ElementsAre("b mlx5_1 port?", "d mlx5_0 port?"));
}

TEST(Ports, NewFlapsAndErrorsCountButAResetOrAStrayErrorDoesNot) {
  Survey survey = sound_survey();
  survey["a"][0].downs["link_downed"] = 5;
  survey["b"][0].errors["symbol_error"] = 950;
  survey["c"][0].errors["symbol_error"] = 901;
  survey["d"][0].downs["link_downed"] = 0;
  EXPECT_THAT(port_faults_in({survey, survey}),
              ElementsAre("a mlx5_0 flaps", "b mlx5_0 port-errors"));
}

TEST(Ports, InterfacesMakeARailByNameOrBySubnetUnlessTheyShareAnAddress) {
  Survey survey;
  for (const std::string host : {"1", "2"}) {
    survey[host] = {
        {.name = "eth0", .is_up = true, .address = "10.0.0." + host, .is_main = true},
        {.name = "eth1", .is_up = true, .address = "10.1." + host + ".1"},
        {.name = "own" + host, .is_up = true, .address = "10.2.0." + host, .subnet = "10.2.0.0"},
        {.name = "usb0", .is_up = true, .address = "169.254.0.2"}};
  }
  std::vector<std::string> names;
  for (const Rail& rail : tcp_rails_in({{"1"}, {"2"}}, survey)) names.push_back(rail.name);
  EXPECT_THAT(names, ElementsAre("eth0", "10.2.0.0", "eth1"));
}

TEST(AdapterLog, NamesOnlyTheAdaptersThatChannelsWentThrough) {
  AdapterLog log;
  log.read(
      "h:1:2 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_4:1/IB/SHARP [RO]; OOB e:1<0>");
  EXPECT_EQ(log.adapters(), "");
  log.read("h:1:2 [0] NCCL INFO Channel 00/0 : 0[3] -> 1[3] [send] via NET/IBext_v10/1(0)/GDRDMA");
  EXPECT_EQ(log.adapters(), "mlx5_4");
  AdapterLog efa;
  efa.read("h:1:2 [0] NCCL INFO Channel 00/0 : 0[3] -> 1[3] [send] via NET/AWS Libfabric/3/GDRDMA");
  EXPECT_EQ(efa.adapters(), "AWS Libfabric device 3");
}

}  // namespace
}  // namespace shakedown::fabric
