#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collective/spec.h"
#include "records/trace.h"

// What to measure in place of the job, going by its traces.
namespace shakedown::collectives {

struct TracedReplay {
  collective::ReplaySpec spec;
  // The calls that the replay does not make, and why.
  std::vector<std::string> left_out;
};

// Throws a bad-input Error where the trace lacks steps or sizes.
TracedReplay replay_of(const JobProfile& profile);

// A [job.replay] table.
std::string replay_toml(const TracedReplay& replay);

}  // namespace shakedown::collectives
