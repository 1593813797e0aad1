#include "fleet/mpi_commands.h"

#include "collective/worker_protocol.h"
#include "core/text.h"
#include "support/support.h"

namespace shakedown::fleet {
namespace {

// Two hosts of eight slots and eight CPUs each.
MpiCommands mpi_commands_on_kernels(const std::string& first, const std::string& second,
                                    const Environment& env = {}) {
  return {{.hosts = {{"gpu1", 8}, {"gpu2", 8}}, .env = env},
          {{.mpi_worker = "/one/worker", .mpirun = "/bin/mpirun", .cpus = 8, .boot_id = first},
           {.mpi_worker = "/two/worker", .mpirun = "/bin/mpirun", .cpus = 8, .boot_id = second}}};
}

TEST(MpiCommands, LeaveARealClusterItsTransportAndItsSpinning) {
  const MpiCommands commands = mpi_commands_on_kernels("one", "two");
  const Environment env = commands.daemon({1, "orted"}, "/session").env;
  EXPECT_FALSE(env.contains("OMPI_MCA_btl") || env.contains("OMPI_MCA_pml"));
  EXPECT_FALSE(env.contains(collective::nap_variable));
  EXPECT_EQ(env.at("SHAKEDOWN_MPI_WORKER"), "/two/worker");
  EXPECT_FALSE(contains(commands.mpirun({}, "/session").argv.back(), "--allow-run-as-root"));
}

TEST(MpiCommands, GiveCrowdedEmulatedHostsTcpAndNaps) {
  const Environment env = mpi_commands_on_kernels("one", "one").daemon({0, "orted"}, "/s").env;
  EXPECT_EQ(env.at("OMPI_MCA_pml"), "ob1");
  EXPECT_TRUE(env.contains(collective::nap_variable));
}

TEST(MpiCommands, SuitOpenMpiFiveWhichHasNoRshAndAbortsADeadRanksPeers) {
  const MpiCommands commands = mpi_commands_on_kernels("one", "two");
  EXPECT_THAT(commands.mpirun({}, "/s").argv.back(), testing::ContainsRegex("--mca plm '?\\^"));
  EXPECT_GT(std::stoi(commands.daemon({1, "prted"}, "/s").env.at("OMPI_MCA_opal_abort_delay")), 0);
}

TEST(MpiCommands, LetEveryDaemonStayAttached) {
  const MpiCommands commands{{.hosts = Hosts(300, {"gpu"})},
                             std::vector<agent::HostFacts>(300, {.mpirun = "/bin/mpirun"})};
  EXPECT_THAT(commands.mpirun({}, "/s").argv.back(), testing::HasSubstr("num_concurrent 301"));
}

TEST(MpiCommands, LetThePlacementOverrule) {
  const MpiCommands commands = mpi_commands_on_kernels("one", "one", {{"OMPI_MCA_pml", "ucx"}});
  EXPECT_EQ(commands.daemon({0, "orted"}, "/session").env.at("OMPI_MCA_pml"), "ucx");
}

TEST(MpiOutput, NamesTheRankAndTheHost) {
  Hosts hosts(13, {"other"});
  hosts[12].name = "gpu13";
  const std::string line = "noticed that process rank 97 with PID 0 on node shakedownnode12 exited";
  EXPECT_EQ(rank_blamed_in(line), 97U);
  EXPECT_THAT(with_host_names(line, hosts), testing::EndsWith("on node gpu13 exited"));
  EXPECT_EQ(rank_blamed_in("  Process name: [[4711,1],3]"), 3U);
}

}  // namespace
}  // namespace shakedown::fleet
