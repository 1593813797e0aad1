#pragma once

#include <optional>

#include "options/value.h"
#include "pilot/stage.h"

namespace shakedown::pilot {

// `top` is the whole document, and `recipe` has its job and placements.
void read_transport_table(const OptionValue& top, Recipe& recipe);

// Tries each placement that spans zones and has not passed yet, with one host a zone.
std::optional<Gate> try_zones(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory);

// Why the pilot must stop after this run, if its transport is at fault.
std::optional<Gate> transport_gate(const job::JobSpec& job, const Placement& side,
                                   const JobRun& run);

inline const std::string socket_control_name = "socket-control";
bool socket_control_is_due(const Setup& setup, const Evidence& evidence);
// The baseline's hosts, with NCCL on sockets as the candidate has it.
Placement socket_control_placement(const Placements& placements);

}  // namespace shakedown::pilot
