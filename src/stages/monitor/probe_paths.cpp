#include "stages/monitor/probe_paths.h"

#include <map>

namespace shakedown::monitor {

std::vector<ProbePath> probe_paths(const Hosts& hosts) {
  std::map<std::optional<std::string>, std::vector<std::size_t>> zones;
  for (std::size_t i = 0; i < hosts.size(); ++i) zones[hosts[i].zone].push_back(i);
  std::vector<ProbePath> paths;
  // The last hosts, since the first has rank 0's extra work.
  for (auto zone = zones.begin(); zone != zones.end(); ++zone) {
    const std::vector<std::size_t>& members = zone->second;
    if (members.size() > 1) paths.push_back({members.back(), members[members.size() - 2]});
    for (auto other = std::next(zone); other != zones.end(); ++other)
      paths.push_back({members.back(), other->second.back()});
  }
  return paths;
}

}  // namespace shakedown::monitor
