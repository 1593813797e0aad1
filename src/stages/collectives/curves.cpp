#include "stages/collectives/curves.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace shakedown::collectives {
namespace {

using CurveKey = std::tuple<std::string, int, std::uint64_t>;

CollectiveRow curve_row(const CurveKey& key, std::vector<NcclTestsTiming> timings) {
  std::ranges::sort(timings, {}, &NcclTestsTiming::time_us);
  const NcclTestsTiming& middle = timings[(timings.size() - 1) / 2];
  CollectiveRow row{.algbw_gb_per_s = middle.algbw_gb_per_s,
                    .busbw_gb_per_s = middle.busbw_gb_per_s};
  std::tie(row.collective, row.ranks, row.size_bytes) = key;
  std::vector<double> times_us;
  for (const NcclTestsTiming& timing : timings) {
    times_us.push_back(timing.time_us);
    if (timing.wrong) row.wrong = row.wrong.value_or(0) + *timing.wrong;
  }
  row.time_us = distribution_of(times_us).value_or(Distribution{});
  return row;
}

}  // namespace

CollectiveSweep sweep_of(const std::vector<NcclTestsRun>& runs, const std::string& placement) {
  std::map<CurveKey, std::vector<NcclTestsTiming>> timings;
  for (const NcclTestsRun& run : runs) {
    const auto ranks =
        static_cast<int>(std::ranges::count(run.devices, 0, &NcclTestsDevice::group));
    for (const NcclTestsRow& row : run.rows) {
      std::optional<NcclTestsTiming> timing = row.out_of_place ? row.out_of_place : row.in_place;
      if (!timing || row.size_bytes == 0 || timing->time_us <= 0) continue;
      if (row.in_place && row.in_place->wrong > timing->wrong) timing->wrong = row.in_place->wrong;
      timings[{run.collective.value_or("unnamed"), ranks, row.size_bytes}].push_back(*timing);
    }
  }
  CollectiveSweep sweep{.placement = placement, .backend = Backend::nccl_tests};
  for (const auto& [key, samples] : timings) sweep.rows.push_back(curve_row(key, samples));
  return sweep;
}

std::size_t rows_with_wrong_results(const CollectiveSweep& sweep) {
  const auto is_wrong = [](const auto& row) { return row.wrong > 0U; };
  return static_cast<std::size_t>(std::ranges::count_if(sweep.rows, is_wrong) +
                                  std::ranges::count_if(sweep.groups, is_wrong));
}

std::vector<CurvePoint> compare_curves(const std::vector<CollectiveSweep>& sweeps) {
  const auto baseline = std::ranges::find(sweeps, baseline_name, &CollectiveSweep::placement);
  const auto candidate = std::ranges::find(sweeps, candidate_name, &CollectiveSweep::placement);
  std::vector<CurvePoint> points;
  if (baseline == sweeps.end() || candidate == sweeps.end()) return points;
  if (baseline->backend != candidate->backend) return points;
  for (const CollectiveRow& one : baseline->rows) {
    const auto other = std::ranges::find_if(candidate->rows, [&](const CollectiveRow& row) {
      return row.collective == one.collective && row.size_bytes == one.size_bytes &&
             row.ranks == one.ranks;
    });
    if (other == candidate->rows.end() || one.time_us.median <= 0) continue;
    points.push_back({one.collective, one.size_bytes,
                      one.ranks > 0 ? std::optional(one.ranks) : std::nullopt, one.time_us.median,
                      other->time_us.median, one.busbw_gb_per_s, other->busbw_gb_per_s,
                      other->time_us.median / one.time_us.median});
  }
  return points;
}

}  // namespace shakedown::collectives
