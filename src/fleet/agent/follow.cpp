#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/text.h"
#include "fleet/agent/commands.h"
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

}  // namespace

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
