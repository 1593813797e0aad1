#pragma once

#include <string>

#include "verdict/acceptance/judge.h"

// What an acceptance after repairs takes from the one before them.
namespace shakedown::acceptance {

JudgedCluster read_earlier(const std::string& folder);

// Notes in `agreement` the bad devices and the hosts that need no new measurement, and adds to
// `gate`, which lists today's devices, what has come back. Returns the figures that are taken over.
stage::Examination take_over(const JudgedCluster& earlier, const Hosts& hosts, Agreement& agreement,
                             stage::Examination& gate);

}  // namespace shakedown::acceptance
