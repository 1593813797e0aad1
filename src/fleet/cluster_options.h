#pragma once

#include <vector>

#include "fleet/fleet.h"
#include "options/command.h"

namespace shakedown::fleet {

// `options` after those that say which hosts to use and how to reach them.
std::vector<Option> with_cluster_options(const std::vector<Option>& options);

Hosts hosts_from(const Arguments& arguments);
Launcher launcher_from(const Arguments& arguments);
Fleet start_fleet(const Arguments& arguments, const Hosts& hosts);

}  // namespace shakedown::fleet
