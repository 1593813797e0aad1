#include <gtest/gtest.h>

#include "stages/collectives/tables.h"

namespace shakedown::collectives {
namespace {

TEST(CurveTable, TheBandwidthOfASmallSizeIsNotShownAsZero) {
  const Table table = curve_table({{.collective = "all_reduce",
                                    .size_bytes = 8,
                                    .baseline_time_us = 20,
                                    .candidate_time_us = 2000,
                                    .baseline_busbw_gb_per_s = 0.0004,
                                    .candidate_busbw_gb_per_s = 0.000004,
                                    .time_ratio = 100}});
  EXPECT_EQ(table.rows.at(0).back(), "0.000400 against 0.00000400");
}

}  // namespace
}  // namespace shakedown::collectives
