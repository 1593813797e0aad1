#pragma once

#include <string>
#include <vector>

#include "records/net.h"

namespace shakedown::net {

// Sentences to go with the tables: how and what was measured, and what was not.
std::vector<std::string> net_notes(const NetResult& result);

}  // namespace shakedown::net
