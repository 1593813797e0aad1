#include "stages/collectives/curve_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/units.h"
#include "document/cells.h"
#include "stages/collectives/collective_table.h"

namespace shakedown::collectives {

Table curve_table(const std::vector<CurvePoint>& points) {
  Table table{
      .header = {"collective", "size", "baseline", "candidate", "time ratio", "busbw GB/s"}};
  for (const CurvePoint& point : points) {
    table.rows.push_back({point.collective, format_size(Bytes{point.size_bytes}),
                          microseconds_or_unknown(point.baseline_time_us),
                          microseconds_or_unknown(point.candidate_time_us),
                          collective_ratio_cell(point.time_ratio),
                          collective_bandwidth_cell(point.baseline_busbw_gb_per_s) + " against " +
                              collective_bandwidth_cell(point.candidate_busbw_gb_per_s)});
  }
  return table;
}

Table brief_curve_table(const std::vector<CurvePoint>& points) {
  std::vector<CurvePoint> shown;
  for (auto first = points.begin(); first != points.end();) {
    const auto end = std::find_if(first, points.end(), [&](const CurvePoint& point) {
      return point.collective != first->collective || point.ranks != first->ranks;
    });
    const auto worst = std::ranges::max_element(first, end, {}, &CurvePoint::time_ratio);
    for (auto point = first; point != end; ++point) {
      if (point == first || point == worst || point + 1 == end) shown.push_back(*point);
    }
    first = end;
  }
  return curve_table(shown);
}

}  // namespace shakedown::collectives
