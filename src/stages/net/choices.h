#pragma once

#include <string>
#include <vector>

#include "stages/net/options.h"

// What the command and the recipe have in common. Errors are bad input, without a place.
namespace shakedown::net {

std::vector<std::string> net_stage_names();
// Turns these on, and the others off.
void choose_net_stages(NetOptions& options, const std::vector<std::string>& names);

Seconds parse_net_duration(std::string_view text);
Seconds parse_net_sustain(std::string_view text);
Seconds parse_net_budget(std::string_view text);
Bytes parse_net_message_size(std::string_view text);
Bandwidth parse_expected_rate(std::string_view text);
std::string parse_interface_name(std::string_view text);
// Throws if the options ask of MPI what only TCP can do.
void check_net_transport(const NetOptions& options);

}  // namespace shakedown::net
