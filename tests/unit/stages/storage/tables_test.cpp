#include "stages/storage/tables.h"

#include <gtest/gtest.h>

#include "core/units.h"

namespace shakedown::storage {
namespace {

TEST(StorageMethod, GivesNoSizeForReadsThatFailed) {
  StorageResult result{.directory = "/fsx", .ranks = 2};
  result.written_bytes = 1024;

  EXPECT_EQ(storage_method(result),
            "2 ranks at once wrote " + format_size(Bytes{1024}) + " in /fsx.");
}

}  // namespace
}  // namespace shakedown::storage
