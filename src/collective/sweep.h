#pragma once

#include <functional>
#include <vector>

#include "collective/communicator.h"
#include "collective/spec.h"
#include "records/collective.h"

namespace shakedown::collective {

// The calls of a sweep, one for each row. Sizes that round to nothing, or to the size before
// them, are left out.
std::vector<Call> sweep_calls(const SweepSpec& spec, int ranks);

// The buffers must be prepared. It may run on for `jitter_time`, to have calls enough for a p99.
CollectiveRow measure_row(Communicator& communicator, const Call& call, const SweepSpec& spec,
                          Seconds jitter_time);

// Every rank gets each row as soon as it is measured.
void run_sweep(Communicator& communicator, const SweepSpec& spec,
               const std::function<void(const CollectiveRow&)>& on_row);

}  // namespace shakedown::collective
