#include "job/command.h"

#include "os/process.h"
#include "support/support.h"

namespace shakedown::job {
namespace {

const Placement two_hosts_of_two = {
    .name = "candidate",
    .hosts = {{.name = "n7", .slots = 2, .address = "fabric7"}, {.name = "n66", .slots = 2}},
    .env = {{"NCCL_DEBUG_FILE", "{scratch}/%h.log"}}};

}  // namespace

TEST(JobCommand, GivesEachSlotTorchrunsVariables) {
  const auto processes = job_processes("train", Per::slot, two_hosts_of_two, {"/s", "2345", "1"});
  ASSERT_EQ(processes.size(), 4U);
  EXPECT_EQ(processes[3].host, "n66");
  const Environment expected = {{"RANK", "3"},
                                {"LOCAL_RANK", "1"},
                                {"GROUP_RANK", "1"},
                                {"WORLD_SIZE", "4"},
                                {"MASTER_PORT", "2345"},
                                {"MASTER_ADDR", "fabric7"},
                                {"LOCAL_WORLD_SIZE", "2"},
                                {"NCCL_DEBUG_FILE", "/s/%h.log"}};
  EXPECT_THAT(processes[3].env, testing::IsSupersetOf(expected));
}

TEST(JobCommand, FillsPlaceholdersAndLeavesTheShellsBraces) {
  const auto processes =
      job_processes("run {node_rank}/{hosts} ${rank} {a,b} {", Per::host, two_hosts_of_two, {});
  ASSERT_EQ(processes.size(), 2U);
  EXPECT_EQ(processes[1].shell_line, "run 1/2 ${rank} {a,b} {");
}

TEST(JobCommand, KeepsAValueAsTextInsideAnyQuotes) {
  const std::string scratch = "/it's $(a) \"b\"";
  const auto processes = job_processes(R"(printf '%s\n' {scratch} "{scratch}/x" '{scratch}/y')",
                                       Per::job, two_hosts_of_two, {.scratch = scratch});
  ASSERT_EQ(processes.size(), 1U);
  EXPECT_EQ(os::run({{"sh", "-c", processes[0].shell_line}}, Seconds{30}).output,
            scratch + "\n" + scratch + "/x\n" + scratch + "/y\n");
}

}  // namespace shakedown::job
