#pragma once

#include <string>
#include <vector>

#include "records/slow_hosts.h"

namespace shakedown::net {

// One sentence for each finding, the gravest first; or one that says that nobody is slow.
std::vector<std::string> slow_host_sentences(const SlowHostSearch& search);

}  // namespace shakedown::net
