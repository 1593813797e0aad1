#include "stages/preflight/health/checks.h"

#include <set>

#include "os/process.h"
#include "stages/preflight/health/judge.h"
#include "support/support.h"

namespace shakedown::preflight {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(Checks, HaveNamesOfTheirOwn) {
  const std::vector<std::string> names = health_check_names();
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
}

TEST(Checks, FailOverAHungToolOnlyIfTheyNeedIt) {
  const HostOutput host{.host = {"a1"},
                        .tools = {{.tool = host_tool::neuron_ls, .hung_after = Seconds{60}}}};
  const PreflightResult result = judge_hosts({host}, {});
  std::vector<std::string> failed;
  for (const CheckResult& check : result.hosts.at(0).checks) {
    if (check.state == HealthState::fail) failed.push_back(check.name);
  }
  EXPECT_THAT(failed, ElementsAre("neuron"));
}

TEST(Checks, ReadDiskSpaceWithADfThatLacksTheFlagForLocalDisks) {
  const test::TemporaryFolder folder;
  const std::string df = folder.write(
      "df", "#!/bin/sh\ncase $1 in *l*) exit 1;; esac\necho '/dev/root 9000 1000 8000 12% /'\n");
  std::filesystem::permissions(df, std::filesystem::perms::owner_all);
  const Check& check = *std::ranges::find(all_checks(), "disk-space", &Check::name);
  const auto argv = check.consults.at(0).invocation({.is_acceptance = true}, {}).argv;

  const os::Finished run = os::run({argv, {{"PATH", folder.path().string()}}}, Seconds{30});

  const HostOutput host{.tools = {{.tool = "df", .text = run.output}}};
  EXPECT_EQ(check.judge({read_host_output(host), {}, {}}).state, HealthState::pass);
}

TEST(Checks, ReadTheFilesThatMatchAndPassOverThoseThatAreAbsent) {
  const test::TemporaryFolder folder;
  const std::string port = folder.write("0000:4a.state", "4: ACTIVE\n");
  const std::string unended = folder.write("b.state", "one\ntwo");
  const std::string empty = folder.write("c.state", "");
  const std::string place = folder.path().string();
  const Source source = file_source("ports", place + "/*.state " + place + "/*.rate");

  os::Process shell{{.argv = source.invocation({}, {}).argv}};
  HostOutput host{.tools = {{.tool = source.name}}};
  while (os::read_some(shell.output.get(), host.tools[0].text)) {
  }

  EXPECT_THAT(files_read(read_host_output(host), "ports"),
              ElementsAre(Pair(port, "4: ACTIVE"), Pair(unended, "one\ntwo"), Pair(empty, "")));
}

}  // namespace
}  // namespace shakedown::preflight
