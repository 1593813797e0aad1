#pragma once

#include <string>
#include <vector>

#include "core/host.h"
#include "records/net.h"

namespace shakedown::net {

// What would mislead a reader of the figures alone.
std::vector<std::string> net_warnings(const Hosts& hosts, const NetResult& result);

}  // namespace shakedown::net
