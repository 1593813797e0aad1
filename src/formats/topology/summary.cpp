#include "formats/topology/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"

namespace shakedown::formats {

TopologySummary summarise_topology(const TopologyFile& file) {
  using Path = std::vector<std::string>;
  TopologySummary summary;
  std::set<std::string> names;
  std::set<std::string> zones;
  std::map<Path, std::size_t> hosts_at;
  std::size_t layers = 0;
  for (const HostMention& mention : file.mentions) {
    const SitedHost& host = mention.host;
    if (!names.insert(host.name).second) {
      summary.duplicates.push_back(host.name);
      continue;
    }
    if (const auto& zone = host.zone ? host.zone : mention.zone_id) zones.insert(*zone);
    layers = std::max(layers, host.path.size());
    if (host.path.empty()) {
      ++summary.unplaced;
    } else {
      summary.largest_bottom_group = std::max(summary.largest_bottom_group, ++hosts_at[host.path]);
    }
  }
  summary.host_names.assign(names.begin(), names.end());
  std::ranges::sort(summary.host_names, natural_less);
  if (!zones.empty()) summary.zones = zones.size();
  // In sorted order, a path starts a new group in every layer from where it leaves the last one.
  summary.groups_per_layer.resize(layers);
  Path last;
  for (const auto& [path, count] : hosts_at) {
    const auto shared = std::ranges::mismatch(path, last).in1 - path.begin();
    for (auto layer = static_cast<std::size_t>(shared); layer < layers; ++layer) {
      ++summary.groups_per_layer[layer];
    }
    last = path;
  }
  return summary;
}

}  // namespace shakedown::formats
