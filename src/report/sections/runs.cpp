#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "job/warmup.h"
#include "report/sections/sections.h"
#include "report/wording.h"

namespace shakedown::report {
namespace {

struct NamedRun {
  // "candidate 2", or "candidate 2, window 1".
  std::string name;
  // Without the window. Failures belong to the whole run.
  std::string whole_name;
  Series series;
  const RunSummary* summary;
};

// The baseline's runs, then the candidate's.
std::vector<NamedRun> named_runs(const Verdict& verdict) {
  const auto windows = static_cast<std::size_t>(std::max(verdict.policy.windows, 1));
  std::vector<NamedRun> runs;
  const auto add_side = [&](const std::string& placement, const SideSummary& side) {
    for (std::size_t i = 0; i < side.runs.size(); ++i) {
      const std::string whole = fmt::format("{} {}", placement, i / windows + 1);
      const std::string window = windows > 1 ? fmt::format(", window {}", i % windows + 1) : "";
      runs.push_back({whole + window, whole, series_of(placement), &side.runs[i]});
    }
  };
  if (verdict.baseline) add_side(baseline_name, *verdict.baseline);
  add_side(candidate_name, verdict.candidate);
  return runs;
}

std::vector<std::string> run_row(const NamedRun& named) {
  const RunSummary& run = *named.summary;
  const auto steps = [&](std::int64_t count) {
    return run.records > 0 ? std::to_string(count) : unknown;
  };
  const char* timed_by = run.time_basis == TimeBasis::wall ? "wall clock" : "step times";
  return {named.name,
          rate_or_unknown(run.throughput_per_s),
          run.throughput_per_s ? timed_by : "",
          std::to_string(run.records),
          steps(run.failed_steps),
          steps(run.retried_steps),
          steps(run.skipped_steps),
          std::to_string(run.failures.size())};
}

void add_run_failures(Section& section, const NamedRun& named) {
  const RunSummary& run = *named.summary;
  if (run.failures.empty()) return;
  section.add(Subheading{fmt::format("Failures in {}, {}", named.whole_name,
                                     run.explanation ? "explained" : "unexplained")});
  std::vector<std::string> failures;
  failures.reserve(run.failures.size());
  for (const Failure& failure : run.failures)
    failures.push_back(failure.kind + ": " + failure.text);
  section.add(short_list(std::move(failures), 10));
  if (run.explanation)
    section.add(Quotation{*run.explanation, "The user's explanation, not verified"});
}

// Over all runs, so that the page stays small however long they are.
constexpr std::size_t most_step_points = 6000;

Axis step_time_axis(const std::vector<double>& extremes) {
  // Beyond this spread a linear axis would flatten the ordinary steps.
  const bool logarithmic = std::ranges::max(extremes) > 20 * std::ranges::min(extremes);
  return {logarithmic ? "step time (log scale)" : "step time", Axis::Unit::seconds, logarithmic};
}

// Keeps the fastest and the slowest record of each stretch, so that no stall is lost.
LineChart::Line step_line(const JobRun& run, std::size_t first, std::size_t stretches) {
  const std::vector<StepRecord>& records = run.log.records;
  const std::size_t length = (records.size() - first + stretches - 1) / stretches;
  LineChart::Line line{.series = series_of(run.placement)};
  for (std::size_t start = first; start < records.size(); start += length) {
    const std::span part =
        std::span(records).subspan(start, std::min(length, records.size() - start));
    const auto fastest =
        std::ranges::min_element(part, {}, &StepRecord::step_time_s) - part.begin();
    const auto slowest =
        std::ranges::max_element(part, {}, &StepRecord::step_time_s) - part.begin();
    for (const std::size_t i : std::set{start + fastest, start + slowest}) {
      line.points.push_back(
          {static_cast<double>(i - first + 1), records[i].step_time_s,
           fmt::format("{} {}, step {}: {}", run.placement, run.repetition, records[i].step,
                       duration_or_unknown(records[i].step_time_s))});
    }
  }
  return line;
}

Plot step_course_plot(const Evidence& evidence, const Axis& axis) {
  const std::vector<JobRun>& runs = evidence.runs;
  const job::Warmup warmup(evidence);
  const std::size_t stretches = std::clamp<std::size_t>(most_step_points / 2 / runs.size(), 1, 200);
  LineChart chart{.x = {.label = "log record after warm-up"}, .y = axis, .dense = true};
  bool thinned = false;
  for (const JobRun& run : runs) {
    const std::size_t first = warmup.of(run);
    chart.lines.push_back(step_line(run, first, stretches));
    thinned |= chart.lines.back().points.size() + first < run.log.records.size();
  }
  return {.title = "Step by step",
          .caption = thinned ? "One line a run, through the fastest and the slowest record of each "
                               "stretch."
                             : "One line a run.",
          .chart = std::move(chart)};
}

}  // namespace

Section runs_section(const Verdict& verdict) {
  const std::vector<NamedRun> runs = named_runs(verdict);
  if (runs.empty()) return {};
  Table table{{"run", rate_name(verdict), "timed by", "records", "failed steps", "retried steps",
               "skipped steps", "failures"},
              {}};
  Table sources{{"run", "log"}, {}};
  for (const NamedRun& run : runs) {
    table.rows.push_back(run_row(run));
    sources.rows.push_back({run.name, run.summary->source});
  }
  Section section{"Runs",
                  {Paragraph{"Throughput is the work of the successful steps after warm-up, each "
                             "counted once, over the time that the run took for them."},
                   table, FoldedTable{"The log of each run", sources}}};
  for (const NamedRun& run : runs) add_run_failures(section, run);
  return section;
}

Section step_times_section(const Evidence& evidence, const Verdict& verdict) {
  Section section{"Step times"};
  Table table{{"run", "records", "fastest", "median", "p95", "p99", "slowest"}, {}};
  std::vector<RangeChart::Row> rows;
  std::vector<double> extremes;
  for (const NamedRun& run : named_runs(verdict)) {
    if (!run.summary->step_time_s) continue;
    const Distribution& time = *run.summary->step_time_s;
    const std::vector<std::string>& cells = table.rows.emplace_back(
        std::vector{run.name, std::to_string(time.samples), duration_or_unknown(time.min),
                    duration_or_unknown(time.median), duration_or_unknown(time.p95),
                    duration_or_unknown(time.p99), duration_or_unknown(time.max)});
    rows.push_back({.label = run.name,
                    .series = run.series,
                    .value = time.median,
                    .bar = time.p95 ? std::optional(Span{time.median, *time.p95}) : std::nullopt,
                    .whisker = Span{time.min, time.max},
                    .hover = fmt::format("{}: fastest {}, median {}, p95 {}, slowest {}", run.name,
                                         cells[2], cells[3], cells[4], cells[6])});
    extremes.insert(extremes.end(), {time.min, time.max});
  }
  if (rows.empty() || evidence.runs.empty()) return section;
  const Axis axis = step_time_axis(extremes);
  section.add(Plot{
      .title = "Distribution in each run",
      .caption =
          "Marker: median. Bar: median to p95, where it is known. Line: fastest to slowest step.",
      .chart = RangeChart{axis, rows}});
  section.add(step_course_plot(evidence, axis));
  section.add(FoldedTable{"Step times after warm-up, in figures", std::move(table)});
  return section;
}

}  // namespace shakedown::report
