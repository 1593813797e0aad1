#include "fleet/agent/commands.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "core/text.h"
#include "fleet/agent/agent.h"
#include "fleet/agent/keeper.h"
#include "fleet/agent/protocol.h"
#include "os/files.h"

namespace shakedown::agent {
namespace {

std::string bytes_at(const os::Descriptor& file, off_t offset, off_t count) {
  std::string bytes(static_cast<std::size_t>(count), '\0');
  bytes.resize(std::max<ssize_t>(::pread(file.get(), bytes.data(), bytes.size(), offset), 0));
  return bytes;
}

// Tells a file that grew from one that was written anew.
std::string bytes_before(const os::Descriptor& file, off_t offset) {
  const off_t count = std::min<off_t>(offset, 256);
  return bytes_at(file, offset - count, count);
}

os::Descriptor open_followed(const os::Path& path) {
  return os::Descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
}

// Prints what is written to `path` from now on, until it is ended. The file may not exist yet,
// or be replaced. Its first line says that it is watching.
[[noreturn]] void follow_file(const os::Path& path) {
  const os::Descriptor old = open_followed(path);
  off_t offset = std::max<off_t>(::lseek(old.get(), 0, SEEK_END), 0);
  std::string seen = bytes_before(old, offset);
  // A job that appends to an earlier run's CSV writes no header of its own.
  const std::string head = bytes_at(old, 0, 4096);
  const std::string first_line = head.substr(0, head.find('\n') + 1);
  os::write_all(STDOUT_FILENO, "reading steps from " + path.string() + "\n");
  if (contains(to_lower(first_line), "step_time_s")) os::write_all(STDOUT_FILENO, first_line);
  while (true) {
    // Opened anew each time, so that a network file system shows the latest bytes.
    const os::Descriptor file = open_followed(path);
    if (file && bytes_before(file, offset) != seen) offset = 0;
    const std::string fresh = bytes_at(file, offset, 65536);
    offset += static_cast<off_t>(fresh.size());
    if (file) seen = bytes_before(file, offset);
    os::write_all(STDOUT_FILENO, fresh);
    if (fresh.empty()) std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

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
