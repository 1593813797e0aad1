#include "stages/collectives/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/units.h"
#include "document/cells.h"

namespace shakedown::collectives {
namespace {

// Three significant digits, without the exponent that small sizes would get.
std::string gb_per_s_cell(double gb_per_s) {
  if (gb_per_s <= 0 || gb_per_s >= 0.001) return format_number(gb_per_s);
  return fmt::format("{:.{}f}", gb_per_s, 2 - static_cast<int>(std::floor(std::log10(gb_per_s))));
}

}  // namespace

std::string collective_ratio_cell(const std::optional<double>& ratio) {
  return ratio ? fmt::format("{:.2f}", *ratio) : unknown;
}

bool is_row_of_job(const CollectiveRow& row, const JobCalls& job) {
  return std::ranges::any_of(job.calls, [&](const JobCall& call) {
    return call.collective == row.collective && call.row_size_bytes == row.size_bytes;
  });
}

Table collective_table(const std::vector<CollectiveRow>& rows, const JobCalls& job) {
  Table table{.header = {"collective", "size", "calls", "median", "p95", "max", "algbw GB/s",
                         "busbw GB/s", "wrong"}};
  const bool has_jitter =
      std::ranges::any_of(rows, [](const auto& row) { return row.jitter_ratio.has_value(); });
  if (has_jitter) table.header.emplace_back("p99/median");
  if (!job.calls.empty()) table.header.emplace_back("the job's");
  for (const CollectiveRow& row : rows) {
    table.rows.push_back(
        {row.collective, format_size(Bytes{row.size_bytes}), std::to_string(row.time_us.samples),
         microseconds_or_unknown(row.time_us.median), microseconds_or_unknown(row.time_us.p95),
         microseconds_or_unknown(row.time_us.max), gb_per_s_cell(row.algbw_gb_per_s),
         gb_per_s_cell(row.busbw_gb_per_s), row.wrong ? std::to_string(*row.wrong) : unknown});
    std::vector<std::string>& cells = table.rows.back();
    if (has_jitter)
      cells.push_back(row.jitter_ratio ? collective_ratio_cell(row.jitter_ratio) : "");
    if (!job.calls.empty()) cells.emplace_back(is_row_of_job(row, job) ? "yes" : "");
  }
  return table;
}

Table group_table(const std::vector<GroupRow>& rows) {
  Table table{.header = {"groups", "of ranks", "across zones", "collective", "size", "alone",
                         "busbw GB/s", "together", "ratio", "wrong"}};
  for (const GroupRow& row : rows) {
    table.rows.push_back(
        {fmt::format("{} {}", row.groups, row.group), std::to_string(row.ranks),
         row.groups_across_zones ? std::to_string(*row.groups_across_zones) : unknown,
         row.collective, format_size(Bytes{row.size_bytes}),
         microseconds_or_unknown(row.time_us.median), gb_per_s_cell(row.busbw_gb_per_s),
         row.together_time_us ? microseconds_or_unknown(row.together_time_us->median) : unknown,
         collective_ratio_cell(row.together_ratio), std::to_string(row.wrong)});
  }
  return table;
}

Table curve_table(const std::vector<CurvePoint>& points) {
  Table table{
      .header = {"collective", "size", "baseline", "candidate", "time ratio", "busbw GB/s"}};
  for (const CurvePoint& point : points) {
    table.rows.push_back({point.collective, format_size(Bytes{point.size_bytes}),
                          microseconds_or_unknown(point.baseline_time_us),
                          microseconds_or_unknown(point.candidate_time_us),
                          collective_ratio_cell(point.time_ratio),
                          gb_per_s_cell(point.baseline_busbw_gb_per_s) + " against " +
                              gb_per_s_cell(point.candidate_busbw_gb_per_s)});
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
