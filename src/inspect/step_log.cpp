#include <algorithm>

#include "core/distribution.h"
#include "core/text.h"
#include "core/units.h"
#include "diagnose/slowdown.h"
#include "document/cells.h"
#include "formats/steps/metrics.h"
#include "formats/steps/step_log_reader.h"
#include "inspect/kinds.h"
#include "text/encoding.h"
#include "verdict/rules.h"

namespace shakedown::inspect {
namespace {

// One whole log by itself, the warm-up included.
struct LogSummary {
  std::string framework;
  std::size_t records = 0;
  double median_step_s = 0;
  std::optional<double> p95_step_s;
  // Unknown also where it changes during the run.
  std::optional<std::int64_t> global_batch;
  std::int64_t failed_steps = 0;
  std::int64_t skipped_steps = 0;
  std::int64_t retried_steps = 0;
  std::optional<double> tokens_per_s;
  std::optional<double> samples_per_s;
  // The rates are over wall time, not over the sum of the step times.
  bool by_wall_time = false;
  std::optional<std::int64_t> total_steps;
  RunEnd end = RunEnd::unknown;
  Settings settings;
  std::vector<Failure> failures;
  std::vector<diagnose::Slowdown> slowdowns;
};
SHAKEDOWN_FIELDS(LogSummary, framework, records, median_step_s, p95_step_s, global_batch,
                 failed_steps, skipped_steps, retried_steps, tokens_per_s, samples_per_s,
                 by_wall_time, total_steps, end, settings, failures, slowdowns)

void add_rates_of_log(const StepLog& log, LogSummary& summary) {
  const JobRun run{.log = log};
  const Placement placement;
  const verdict::Stretch stretch{.run = &run, .placement = &placement, .end = log.records.size()};
  const verdict::Timing timing = verdict::timing_of(stretch);
  verdict::Findings unused;
  summary.by_wall_time = verdict::choose_wall_time({stretch}, {timing}, Policy{}, unused);
  const double time_s = summary.by_wall_time ? timing.wall_s.value_or(0) : timing.step_times_s;
  const verdict::Work work = verdict::useful_work(stretch, summary.by_wall_time, false);
  if (work.steps == 0) return;
  if (work.tokens) summary.tokens_per_s = *work.tokens / time_s;
  if (work.samples) summary.samples_per_s = *work.samples / time_s;
}

LogSummary summarise_log(const StepLog& log) {
  LogSummary summary{.framework = log.framework,
                     .records = log.records.size(),
                     .skipped_steps = log.skipped_outside_records,
                     .total_steps = log.total_steps,
                     .end = log.end,
                     .settings = log.settings,
                     .failures = log.failures,
                     .slowdowns = diagnose::slowdowns_in(log.records)};
  std::vector<double> times;
  for (const StepRecord& record : log.records) {
    times.push_back(record.step_time_s);
    summary.failed_steps += record.failed;
    summary.skipped_steps += record.skipped;
    summary.retried_steps += record.retried;
  }
  if (const auto distribution = distribution_of(std::move(times))) {
    summary.median_step_s = distribution->median;
    summary.p95_step_s = distribution->p95;
  }
  if (const auto batch = log.settings.find(setting::global_batch); batch != log.settings.end()) {
    summary.global_batch = parse_integer(batch->second);
  }
  add_rates_of_log(log, summary);
  return summary;
}

Table log_summary_table(const LogSummary& summary) {
  Table table;
  table.rows = {{"framework", summary.framework},
                {"records", std::to_string(summary.records)},
                {"median step", format_duration(Seconds{summary.median_step_s})},
                {"p95 step", duration_or_unknown(summary.p95_step_s)},
                {"tokens a second", rate_or_unknown(summary.tokens_per_s)},
                {"samples a second", rate_or_unknown(summary.samples_per_s)},
                {"timed by", summary.by_wall_time ? "timestamps" : "step times"},
                {"failed steps", std::to_string(summary.failed_steps)},
                {"skipped steps", std::to_string(summary.skipped_steps)},
                {"retried steps", std::to_string(summary.retried_steps)},
                {"total steps", formats::count_cell(summary.total_steps)},
                {"planned end", name_of(summary.end)}};
  for (const auto& [name, value] : summary.settings) table.rows.push_back({name, value});
  return table;
}

// Those that cost the most time first.
Lines slowdown_lines(std::vector<diagnose::Slowdown> slowdowns) {
  constexpr std::size_t most_shown = 3;
  std::ranges::sort(slowdowns, std::greater{}, [](const diagnose::Slowdown& slowdown) {
    return slowdown.lasted * (1 - 1 / slowdown.ratio);
  });
  Lines lines;
  for (std::size_t i = 0; i < std::min(slowdowns.size(), most_shown); ++i) {
    lines.items.push_back("The job slowed down: " + describe(slowdowns[i]) + ".");
  }
  if (slowdowns.size() > most_shown) {
    lines.items.push_back("--json lists " +
                          counted(slowdowns.size() - most_shown, "more slowdown") + ".");
  }
  return lines;
}

}  // namespace

// A log of text has no mark: it is what no other format claims.
Format step_log_format() {
  return {
      step_log_kind,
      [](std::string_view head) { return is_event_file(head) || formats::is_wandb_history(head); },
      [](TextSource& text) { return inspection_of(formats::read_step_log(text, std::nullopt)); }};
}

Inspection inspection_of(const StepLog& log) {
  const LogSummary summary = summarise_log(log);
  Lines failures;
  for (const Failure& failure : summary.failures)
    failures.items.push_back(failure.kind + ": " + failure.text);
  return {summary,
          {slowdown_lines(summary.slowdowns), log_summary_table(summary), failures},
          log.warnings};
}

}  // namespace shakedown::inspect
