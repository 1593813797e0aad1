#include "fleet/agent/commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "core/text.h"
#include "fleet/agent/agent.h"
#include "fleet/agent/follow.h"
#include "fleet/agent/keeper.h"
#include "fleet/agent/protocol.h"
#include "os/files.h"

namespace shakedown::agent {
namespace {

// AWS's images put these on the PATH of login shells only, which `ssh HOST COMMAND` does not start.
void add_aws_tools_to_path() {
  std::string path = os::environment_value("PATH").value_or("/usr/bin:/bin");
  for (const char* folder :
       {"/opt/amazon/efa/bin", "/opt/amazon/openmpi/bin", "/opt/aws/neuron/bin"}) {
    if (::access(folder, X_OK) == 0 && !contains(path, folder)) path += std::string(":") + folder;
  }
  ::setenv("PATH", path.c_str(), 1);
}

}  // namespace

Command agent_command(const Tasks& tasks) {
  return {.name = "agent",
          .summary = "Serve a shakedown on another machine, over the standard streams",
          .example = "agent",
          .options = {{"--lease", "TIME", "End everything after this much silence",
                       fmt::format("{}s", default_unattended_limit.count())},
                      {"--name", "NAME", "Outlive these streams, and be found again by this name"},
                      {"--copy", "DIR", "Remove this copy of the programs at the end"}},
          .pass_through = [tasks](const Arguments& arguments) -> int {
            add_aws_tools_to_path();
            serve({arguments.parsed("--lease", parse_duration), arguments.find("--name"),
                   arguments.find("--copy"), tasks});
          },
          .internal = true};
}

Command keep_command() {
  return {.name = "keep",
          .summary = "Run a command, and end all that it started when standard input closes",
          .example = "keep -- python3 train.py",
          .options = {{"--lease", "TIME", "Kill it unless the input renews this in time"}},
          .pass_through =
              [](const Arguments& arguments) {
                std::optional<Seconds> lease;
                if (arguments.has("--lease")) lease = arguments.parsed("--lease", parse_duration);
                return keep(arguments.command, lease);
              },
          .takes_command = true,
          .internal = true};
}

Command follow_command() {
  return {.name = "follow",
          .summary = "Print what is written to a file from now on",
          .example = "follow steps.csv",
          .options = {{.name = "FILE", .help = "The file", .required = true}},
          .pass_through = [](const Arguments& arguments) -> int {
            follow_file(arguments.text("FILE"));
          },
          .internal = true};
}

}  // namespace shakedown::agent
