#include "text/encoding.h"

#include <gtest/gtest.h>

#include <string>

namespace shakedown {
namespace {

using namespace std::string_literals;

TEST(Utf16, KeepsACharacterThatIsSplitBetweenBlocks) {
  Utf16Decoder decoder;
  std::string utf16;
  std::string utf8;
  for (const char byte : "\xfe\xff\0s\xd8\x3d\xde\x00\0\n"s) {
    utf16 += byte;
    decoder.move_as_utf8(utf16, utf8);
  }
  EXPECT_EQ(utf8, "s\U0001F600\n");
}

TEST(Utf16, ReadsOnAfterHalfASurrogatePair) {
  std::string utf16 = "\xff\xfes\0\x3d\xd8t\0\x00\xdeu\0"s;
  std::string utf8;
  Utf16Decoder().move_as_utf8(utf16, utf8);
  EXPECT_EQ(utf8, "s\uFFFDt\uFFFDu");
}

}  // namespace
}  // namespace shakedown
