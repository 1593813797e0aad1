#pragma once

#include <string>
#include <vector>

namespace shakedown::formats {

// The names in a list of hosts, as they come: a hosts file, bare names or ranges, a rankfile, CSV
// with a `host` column, or JSON with `order` or `ranks`. The file may be empty. A name that is
// repeated for each of its ranks counts once.
std::vector<std::string> read_host_names(const std::string& path);

}  // namespace shakedown::formats
