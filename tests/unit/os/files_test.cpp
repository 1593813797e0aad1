#include "os/files.h"

#include <future>

#include "os/process.h"
#include "support/support.h"

namespace shakedown::os {
namespace {

// Threads share a process id, as the agents of hosts from one image do.
TEST(AtomicWrite, WritersWithOneProcessIdAllSucceedAndOneWins) {
  const test::TemporaryFolder folder;
  const Path path = folder.path() / "hostfile";
  std::vector<std::string> contents;
  std::vector<std::future<void>> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.push_back(std::async(std::launch::async, [&, text = contents.emplace_back(99, letter)] {
      for (int i = 0; i < 20; ++i) write_file_atomically(path, text);
    }));
  }
  for (std::future<void>& writer : writers) EXPECT_NO_THROW(writer.get());
  EXPECT_THAT(contents, testing::Contains(read_file(path).value_or("")));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

// A container may hold an empty file where the driver's tool should be.
TEST(Programs, AnEmptyFileIsNoneThatSucceeds) {
  const test::TemporaryFolder folder;
  const std::string stub = folder.write("nvidia-smi", "");
  std::filesystem::permissions(stub, std::filesystem::perms::owner_all);
  const ProcessSpec spec{.argv = {stub}};
  EXPECT_THROW(os::run(spec, Seconds{30}), Error);
}

}  // namespace
}  // namespace shakedown::os
