#include "os/files.h"

#include <future>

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

}  // namespace
}  // namespace shakedown::os
