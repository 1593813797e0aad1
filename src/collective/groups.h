#pragma once

#include <functional>
#include <vector>

#include "collective/communicator.h"
#include "collective/spec.h"
#include "records/collective.h"

namespace shakedown::collective {

// The group that holds `rank`, in rising order.
std::vector<int> group_members(const GroupSpec& group, int rank);

// Times each kind of group by itself, and then all kinds together. Every rank gets each row once,
// and again when it has its time together.
void run_groups(GroupCommunicator& world, const SweepSpec& spec,
                const std::function<void(const GroupRow&)>& on_row);

// How often run_groups gives a row.
std::size_t group_reports(const SweepSpec& spec);

}  // namespace shakedown::collective
