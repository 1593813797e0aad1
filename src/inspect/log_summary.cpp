#include "inspect/log_summary.h"

#include <utility>

#include "core/distribution.h"
#include "core/text.h"
#include "verdict/throughput.h"

namespace shakedown::inspect {
namespace {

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

}  // namespace

LogSummary summarise_log(const StepLog& log) {
  LogSummary summary{.framework = log.framework,
                     .records = log.records.size(),
                     .skipped_steps = log.skipped_outside_records,
                     .total_steps = log.total_steps,
                     .end = log.end,
                     .settings = log.settings,
                     .failures = log.failures};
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

}  // namespace shakedown::inspect
