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

// The group that holds `rank`, in rising order.
std::vector<int> group_members(const GroupSpec& group, int rank);

// Times each kind of group by itself, and then all kinds together. Every rank gets each row once,
// and again when it has its time together.
void run_groups(GroupCommunicator& world, const SweepSpec& spec,
                const std::function<void(const GroupRow&)>& on_row);

// How often run_groups gives a row.
std::size_t group_reports(const SweepSpec& spec);

}  // namespace shakedown::collective
