#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fleet/fleet.h"

namespace shakedown::fleet {

// Runs a task on all hosts at once, with the arguments for each one's place in `hosts`, and gives
// an array of their answers in that order. The first failure is thrown only once the others have
// answered or `limit` has passed, so that none is left at work.
Json ask_all_hosts(Fleet& fleet, const Hosts& hosts, const std::string& task,
                   const std::function<Json(std::size_t)>& arguments_for, Seconds limit);

Hosts hosts_lost_as(const Fleet& fleet, Hosts hosts, const std::vector<LossKind>& kinds);

// Connects again to those that are lost through no known fault of theirs. Returns whether all of
// them answer.
bool regain_hosts(Fleet& fleet, const Hosts& hosts);

// All run on one kernel, as in the lab and on loopback.
bool share_a_machine(const Fleet& fleet, const Hosts& hosts);

}  // namespace shakedown::fleet
