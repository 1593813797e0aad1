#include "supervise/saved_output.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "os/random_token.h"
#include "supervise/spool.h"

namespace shakedown::supervise {
namespace {

TEST(SavedOutput, KeepsItsFirstAndLastLinesWithinABoundAndDropsHalfALine) {
  const os::Path out = os::Path(testing::TempDir()) / os::random_token(12);
  const os::Path file = output_file_of(out, 1);
  Spool spool{file, 100};
  for (int i = 1; i <= 50; ++i) {
    spool.add(fmt::format("{}.000000 [rank {} on h{}] [a on b] {}\n", i, i % 2, i % 2, i));
    ASSERT_FALSE(spool.flush());
  }
  os::AppendFile{file}.append("51.000000 [rank 1 on h1] ha");

  const SavedOutput saved = take_up_saved_output(file);

  EXPECT_LE(saved.lines.size(), 12U);
  EXPECT_EQ(saved.lines.front().text, "[a on b] 1");
  EXPECT_EQ(saved.lines.back().label, "rank 0");
  EXPECT_EQ(saved.until_s, (std::map<std::string, double>{{"h0", 50}, {"h1", 49}}));
  EXPECT_TRUE(os::read_file(file).value_or("").ends_with("] 50\n"));
  std::filesystem::remove_all(out);
}

}  // namespace
}  // namespace shakedown::supervise
