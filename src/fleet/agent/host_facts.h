#pragma once

#include "fleet/agent/protocol.h"

namespace shakedown::agent {

HostFacts gather_host_facts();

}  // namespace shakedown::agent
