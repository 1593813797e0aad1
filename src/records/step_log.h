#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// One line of a training log: a step, or the mean of several.
struct StepRecord {
  // The number of the last step that the record covers.
  std::int64_t step = 0;
  // How many steps it covers. The time, tokens and samples below are per step.
  std::int64_t steps = 1;
  double step_time_s = 0;
  std::optional<double> tokens;
  std::optional<double> samples;
  // When the last step ended, by the log's own clock or else the agent's. Only differences count.
  std::optional<double> timestamp_s;
  // How many of its steps had a NaN loss, were dropped by the loss scaler, or ran again.
  std::int64_t failed = 0;
  std::int64_t skipped = 0;
  std::int64_t retried = 0;
};
SHAKEDOWN_FIELDS(StepRecord, step, steps, step_time_s, tokens, samples, timestamp_s, failed,
                 skipped, retried)

struct Failure {
  // "crash", "hang", "collective-error", "restart" or "nan-loss".
  std::string kind;
  // What was seen, and where.
  std::string text;
};
SHAKEDOWN_FIELDS(Failure, kind, text)

// What the comparability guard compares, by the names in `setting`. A setting that cannot be
// seen has no entry.
using Settings = std::map<std::string, std::string>;

namespace setting {
constexpr const char* warmup = "warmup";
constexpr const char* global_batch = "global_batch";
constexpr const char* gradient_accumulation = "gradient_accumulation";
constexpr const char* sequence_length = "sequence_length";
constexpr const char* precision = "precision";
constexpr const char* checkpoint_policy = "checkpoint_policy";
constexpr const char* data_snapshot = "data_snapshot";
constexpr const char* storage_location = "storage_location";
constexpr const char* world_size = "world_size";
constexpr const char* software = "software";
}  // namespace setting

// The planned end that a run was seen to reach. Any other end is among its failures.
SHAKEDOWN_ENUM(RunEnd,
               // The log just stops, or the run failed.
               unknown,
               // Its own total of steps.
               total,
               // The pilot's window.
               window,
               // A scheduler's or the trainer's own limit, while it was still stepping.
               time_limit,
               // An exit with 0, or the trainer's closing words, whatever the total.
               clean_exit)

// One run of a job, from an imported file or from our own job stage.
struct StepLog {
  std::string source;
  // "csv", "pattern", "megatron", "nemo", ...
  std::string framework;
  // Every record, the warm-up too.
  std::vector<StepRecord> records;
  // The records are a sample of the steps, so the clock between them says nothing about them.
  bool sampled = false;
  Settings settings;
  // All that the run shows, one entry for each event: NaN losses and restarts too.
  std::vector<Failure> failures;
  std::vector<std::string> warnings;
  // Steps that the loss scaler dropped before the first record or after the last.
  std::int64_t skipped_outside_records = 0;
  // The number of the step at which the job means to end, where the log says.
  std::optional<std::int64_t> total_steps;
  RunEnd end = RunEnd::unknown;
  // It was stopped from outside, and no clock shows whether it was still stepping.
  bool may_have_hung = false;
};
SHAKEDOWN_FIELDS(StepLog, source, framework, records, sampled, settings, failures, warnings,
                 skipped_outside_records, total_steps, end, may_have_hung)

}  // namespace shakedown
