#pragma once

#include "fleet/fleet.h"
#include "records/net.h"
#include "stages/net/options.h"

namespace shakedown::net {

// Throws an Error that names the host when one cannot be measured. `paths` are a Placement's.
NetResult measure_net(fleet::Fleet& fleet, const Hosts& hosts, const NetOptions& options,
                      const std::map<std::string, std::vector<std::string>>& paths = {});

Seconds expected_net_time(const Hosts& hosts, const NetOptions& options, bool share_a_machine);

}  // namespace shakedown::net
