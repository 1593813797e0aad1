#pragma once

#include <vector>

#include "collective/spec.h"
#include "options/command.h"
#include "records/collective.h"

namespace shakedown::collectives {

// What `collectives` was asked for.
struct SweepRequest {
  Placement placement;
  collective::SweepSpec spec;
  JobCalls job;
  Seconds stall_limit{};
};

std::vector<Option> sweep_options();
SweepRequest sweep_request_from(const Arguments& arguments);

}  // namespace shakedown::collectives
