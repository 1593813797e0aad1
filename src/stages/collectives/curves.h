#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "records/collective.h"
#include "records/nccl_log.h"

namespace shakedown::collectives {

// Runs of the same collective, size and number of ranks are the samples of one row.
CollectiveSweep sweep_of(const std::vector<NcclTestsRun>& runs, const std::string& placement);

// Rows of groups count.
std::size_t rows_with_wrong_results(const CollectiveSweep& sweep);

// A size that both sides measured with the same number of ranks.
struct CurvePoint {
  std::string collective;
  std::uint64_t size_bytes = 0;
  std::optional<int> ranks;
  double baseline_time_us = 0;
  double candidate_time_us = 0;
  double baseline_busbw_gb_per_s = 0;
  double candidate_busbw_gb_per_s = 0;
  // The candidate's over the baseline's.
  double time_ratio = 0;
};
SHAKEDOWN_FIELDS(CurvePoint, collective, size_bytes, ranks, baseline_time_us, candidate_time_us,
                 baseline_busbw_gb_per_s, candidate_busbw_gb_per_s, time_ratio)

std::vector<CurvePoint> compare_curves(const std::vector<CollectiveSweep>& sweeps);

}  // namespace shakedown::collectives
