#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "formats/topology/topology_file.h"

namespace shakedown::formats {

struct TopologySummary {
  // In natural order.
  std::vector<std::string> host_names;
  std::vector<std::string> duplicates;
  std::size_t unplaced = 0;
  std::optional<std::size_t> zones;
  // Top first. A path that ends above a layer counts as a group of that layer too.
  std::vector<std::size_t> groups_per_layer;
  std::size_t largest_bottom_group = 0;
};

TopologySummary summarise_topology(const TopologyFile& file);

}  // namespace shakedown::formats
