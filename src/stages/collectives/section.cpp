#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/units.h"
#include "document/cells.h"
#include "stage/section_parts.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/stage.h"
#include "stages/collectives/tables.h"

namespace shakedown::collectives {
namespace {

std::vector<std::string> collectives_swept(const std::vector<CollectiveSweep>& sweeps) {
  std::vector<std::string> names;
  for (const CollectiveSweep& sweep : sweeps) {
    for (const CollectiveRow& row : sweep.rows) {
      if (std::ranges::find(names, row.collective) == names.end()) names.push_back(row.collective);
    }
  }
  return names;
}

void add_collective_curves(Section& section, const std::string& collective,
                           const std::vector<CollectiveSweep>& sweeps) {
  const Axis size{.label = "size (log scale)", .unit = Axis::Unit::bytes, .logarithmic = true};
  LineChart times{
      .x = size,
      .y = {.label = "median time (log scale)", .unit = Axis::Unit::seconds, .logarithmic = true}};
  LineChart rates{.x = size, .y = {.label = "GB/s", .from_zero = true}};
  for (const CollectiveSweep& sweep : sweeps) {
    LineChart::Line time{.series = stage::series_of(sweep.placement)};
    LineChart::Line rate = time;
    for (const CollectiveRow& row : sweep.rows) {
      if (row.collective != collective) continue;
      const auto bytes = static_cast<double>(row.size_bytes);
      const Seconds median{row.time_us.median / 1e6};
      const std::string hover =
          fmt::format("{}, {}: {}, {} GB/s", sweep.placement, format_size(Bytes{row.size_bytes}),
                      format_duration(median), format_number(row.busbw_gb_per_s));
      time.points.push_back({bytes, median.count(), hover});
      rate.points.push_back({bytes, row.busbw_gb_per_s, hover});
    }
    if (time.points.empty()) continue;
    for (const JobCall& call : sweep.job.calls) {
      if (call.collective != collective || !call.row_size_bytes) continue;
      const auto bytes = static_cast<double>(*call.row_size_bytes);
      if (std::ranges::count(times.marks, bytes) == 0) times.marks.push_back(bytes);
    }
    times.lines.push_back(std::move(time));
    rates.lines.push_back(std::move(rate));
  }
  rates.marks = times.marks;
  const std::string caption = times.marks.empty() ? "" : "Dashed lines mark the job's own sizes.";
  section.add(
      Plot{.title = collective + ": time", .caption = caption, .half_width = true, .chart = times});
  section.add(Plot{.title = collective + ": bus bandwidth",
                   .caption = caption,
                   .half_width = true,
                   .chart = rates});
}

// Each side's row stands next to the other's.
void add_job_sizes_and_jitter(Section& section, const std::vector<CollectiveSweep>& sweeps) {
  std::multimap<std::pair<std::string, std::uint64_t>,
                std::pair<const CollectiveSweep&, const CollectiveRow&>>
      by_call;
  for (const CollectiveSweep& sweep : sweeps) {
    for (const CollectiveRow& row : sweep.rows)
      by_call.insert({{row.collective, row.size_bytes}, {sweep, row}});
  }
  Table of_job{.header = {"collective", "size", "placement", "median", "busbw GB/s"}};
  Table jitter{
      .header = {"collective", "size", "placement", "calls", "median", "p99", "p99/median"}};
  for (const auto& [call, place] : by_call) {
    const auto& [sweep, row] = place;
    const std::string size = format_size(Bytes{row.size_bytes});
    const std::string median = microseconds_or_unknown(row.time_us.median);
    if (is_row_of_job(row, sweep.job)) {
      of_job.rows.push_back(
          {row.collective, size, sweep.placement, median, format_number(row.busbw_gb_per_s)});
    }
    if (!row.jitter_ratio) continue;
    jitter.rows.push_back(
        {row.collective, size, sweep.placement, std::to_string(row.time_us.samples), median,
         microseconds_or_unknown(row.time_us.p99), collective_ratio_cell(row.jitter_ratio)});
  }
  if (!of_job.rows.empty()) {
    section.add(Subheading{"At the job's own sizes"});
    section.add(Paragraph{"Source: " + sweeps.front().job.source +
                          ". Each ran on all ranks, though the job may use smaller groups."});
    section.add(of_job);
  }
  section.add(Subheading{"Jitter"});
  if (!jitter.rows.empty()) return section.add(jitter);
  section.add(
      Paragraph{"Unknown: no all-reduce or all-to-all was timed often enough for its p99 to mean "
                "something."});
}

void add_parallel_groups(Section& section, const CollectiveSweep& sweep) {
  if (sweep.groups.empty()) return;
  section.add(Subheading{fmt::format("The {}'s parallel groups", sweep.placement)});
  section.add(Paragraph{
      "All groups of a kind run at once: first alone, then together with the other kinds."});
  section.add(group_table(sweep.groups));
}

std::vector<std::string> sweep_faults(const std::vector<CollectiveSweep>& sweeps) {
  std::vector<std::string> faults;
  for (const CollectiveSweep& sweep : sweeps) {
    if (sweep.failure) {
      faults.push_back(
          fmt::format("The {}'s sweep ended early: {}", sweep.placement, *sweep.failure));
    }
    if (rows_with_wrong_results(sweep) > 0) {
      faults.push_back(fmt::format("The {}'s collectives gave wrong results.", sweep.placement));
    }
  }
  return faults;
}

}  // namespace

Section collectives_section(const Evidence& evidence) {
  Section section{"Collectives"};
  if (evidence.sweeps.empty()) return section;
  section.add(Paragraph{
      "All ranks at once, timed by the slowest. Small sizes show latency and "
      "large ones bandwidth. These figures explain the verdict; only the job decides it."});
  if (std::ranges::count(evidence.sweeps, Backend::nccl_tests, &CollectiveSweep::backend) > 0) {
    section.add(
        Paragraph{"The exception is nccl-tests, which gives one mean for each size and run. Its "
                  "runs are counted as the calls below."});
  }
  if (const CollectiveSweep& first = evidence.sweeps.front(); first.backend_reason) {
    section.add(Paragraph{fmt::format("The backend is {}, because {}.", name_of(first.backend),
                                      *first.backend_reason)});
  }
  if (const auto faults = sweep_faults(evidence.sweeps); !faults.empty()) section.add(List{faults});
  for (const std::string& collective : collectives_swept(evidence.sweeps)) {
    add_collective_curves(section, collective, evidence.sweeps);
  }
  add_job_sizes_and_jitter(section, evidence.sweeps);
  for (const CollectiveSweep& sweep : evidence.sweeps) add_parallel_groups(section, sweep);
  if (const auto points = compare_curves(evidence.sweeps); !points.empty()) {
    section.add(FoldedTable{"The two sides, size by size", curve_table(points)});
  }
  for (const CollectiveSweep& sweep : evidence.sweeps) {
    if (sweep.rows.empty()) continue;
    section.add(FoldedTable{fmt::format("The {}'s sweep over {}, in figures", sweep.placement,
                                        sweep.library.value_or(name_of(sweep.backend))),
                            collective_table(sweep.rows, sweep.job)});
  }
  return section;
}

}  // namespace shakedown::collectives
