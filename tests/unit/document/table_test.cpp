#include "document/table.h"

#include "support/support.h"

namespace shakedown {
namespace {

TEST(TerminalTable, TextFromAFileNeitherBreaksARowNorSteersTheTerminal) {
  EXPECT_EQ(to_terminal({{}, {{"a\nb", "\x1b[2Jc"}}}), "  a b   [2Jc\n");
}

}  // namespace
}  // namespace shakedown
