#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/network.h"
#include "records/evidence.h"
#include "records/verdict.h"

// What the job's own runs show, and the collectives of one step.
namespace shakedown::verdict::cause {

// Of one side. Each is the median over its runs.
struct StepShape {
  // By the clock, so with the pauses between steps.
  double mean_s = 0;
  // Between steps, such as for checkpoints, for each step.
  double pause_s = 0;
  // The tenth percentile: a step that nothing held up.
  double fast_s = 0;
  double p95_s = 0;
};

std::optional<StepShape> step_shape(const Evidence& evidence, const std::string& placement);

struct LostTime {
  double step_s = 0;
  // The loss lies in the slowest steps, and it is their threshold that fails.
  bool at_p95 = false;
};

// Against the baseline, or else the target. Empty unless the medians miss the policy.
std::optional<LostTime> lost_time(const Evidence& evidence, const Verdict& verdict);

// TCP payload of one side's runs.
struct StepTraffic {
  // A step's, in the busiest direction between two zones.
  double crossing_bytes = 0;
  // Of all that the ranks sent each other.
  double crossing_share = 0;
  // Of the bytes between zones, or of all where none cross.
  double retransmitted_share = 0;
  double retransmitted_bytes = 0;
  // A step's, between the ranks and between them and storage.
  double job_bytes = 0;
  double storage_bytes = 0;
};

std::optional<StepTraffic> step_traffic(const Evidence& evidence, const std::string& placement);

struct StepCall {
  models::Transfer transfer;
  double count = 1;
};

struct StepCalls {
  // Only those of all ranks: nothing says where a smaller group's members lie.
  std::vector<StepCall> calls;
  // One all-reduce of the bytes that the job was seen to send stands for calls that nobody saw.
  bool assumed = false;
};

StepCalls step_calls(const Evidence& evidence);

// Between the sizes swept a time is interpolated, and beyond them it grows with the size. Empty
// where the sweep lacks one of the collectives.
std::optional<double> swept_time_s(const CollectiveSweep* sweep, const std::vector<StepCall>& calls,
                                   double Distribution::*figure = &Distribution::median);

}  // namespace shakedown::verdict::cause
