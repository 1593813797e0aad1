#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// The plain rule judges without intervals.
SHAKEDOWN_ENUM(JudgingRule, interval, plain)

// What the candidate must achieve, and by which rule it is judged.
struct Policy {
  double min_throughput_ratio = 0.95;
  double max_p95_ratio = 1.10;
  int max_unexplained_failures = 0;
  int repetitions = 3;
  std::optional<double> min_tokens_per_s;
  std::optional<double> min_samples_per_s;
  JudgingRule rule = JudgingRule::interval;
  // Settings and variables ("env.NAME") that may differ, and "p95" to waive an unknown p95.
  std::vector<std::string> allow;
  // The user's reason for a run's failures, keyed by "PLACEMENT:REPETITION", as in "candidate:2".
  // One text covers all the failures of that run.
  std::map<std::string, std::string> explanations;
  // Each run is split into this many stretches, which then count as repetitions.
  int windows = 1;
  // For the drill, from the fault to useful throughput.
  std::optional<double> max_recovery_s;
};
SHAKEDOWN_FIELDS(Policy, min_throughput_ratio, max_p95_ratio, max_unexplained_failures, repetitions,
                 min_tokens_per_s, min_samples_per_s, rule, allow, explanations, windows,
                 max_recovery_s)

}  // namespace shakedown
