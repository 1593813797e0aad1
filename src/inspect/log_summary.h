#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "records/step_log.h"

namespace shakedown::inspect {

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
};
SHAKEDOWN_FIELDS(LogSummary, framework, records, median_step_s, p95_step_s, global_batch,
                 failed_steps, skipped_steps, retried_steps, tokens_per_s, samples_per_s,
                 by_wall_time, total_steps, end, settings, failures)

// `log` has records.
LogSummary summarise_log(const StepLog& log);

}  // namespace shakedown::inspect
