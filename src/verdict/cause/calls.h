#pragma once

#include <optional>
#include <vector>

#include "models/network.h"
#include "records/evidence.h"

// The collectives of one step, and what the sweeps measured for them.
namespace shakedown::verdict::cause {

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
