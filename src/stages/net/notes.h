#pragma once

#include <string>
#include <vector>

#include "core/host.h"
#include "records/net.h"

namespace shakedown::net {

// One sentence for each finding of the search for slow hosts, the gravest first; or one that says
// that nobody is slow.
std::vector<std::string> slow_host_sentences(const NetResult& result);

// Sentences to go with the tables: how and what was measured, and what was not.
std::vector<std::string> net_notes(const NetResult& result);

// What would mislead a reader of the figures alone.
std::vector<std::string> net_warnings(const Hosts& hosts, const NetResult& result);

}  // namespace shakedown::net
