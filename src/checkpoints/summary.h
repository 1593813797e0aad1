#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/fields.h"

// What became of a supervised job's checkpoints: the key "checkpoints" of the answer.
namespace shakedown::checkpoints {

SHAKEDOWN_ENUM(MtbfSource, measured, given, assumed)

struct IntervalAdvice {
  // Medians.
  Seconds write{0};
  Seconds stall{0};
  Seconds mtbf{0};
  MtbfSource mtbf_source = MtbfSource::assumed;
  Seconds young_interval{0};
  // Daly's, but never so short that writes would overlap.
  Seconds interval{0};
};
SHAKEDOWN_FIELDS(IntervalAdvice, write, stall, mtbf, mtbf_source, young_interval, interval)

struct DurableSummary {
  std::string url;
  std::optional<std::string> newest;
  int copies = 0;
  std::optional<Seconds> longest_copy;
};
SHAKEDOWN_FIELDS(DurableSummary, url, newest, copies, longest_copy)

struct DeadlineSummary {
  double at_s = 0;
  std::string what;
  // Unknown unless the deadline ended the job.
  std::optional<bool> met;
  std::optional<Seconds> spare;
};
SHAKEDOWN_FIELDS(DeadlineSummary, at_s, what, met, spare)

struct CheckpointSummary {
  std::string folder;
  std::optional<std::string> newest;
  std::optional<std::int64_t> newest_step;
  int written = 0;
  std::optional<IntervalAdvice> advice;
  std::optional<DurableSummary> durable;
  std::optional<DeadlineSummary> deadline;
};
SHAKEDOWN_FIELDS(CheckpointSummary, folder, newest, newest_step, written, advice, durable, deadline)

}  // namespace shakedown::checkpoints
