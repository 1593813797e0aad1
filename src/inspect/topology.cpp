#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "formats/topology/topology_file.h"
#include "inspect/kinds.h"

namespace shakedown::inspect {
namespace {

using formats::TopologyFile;
using formats::TopologyFormat;

struct TopologySummary {
  TopologyFormat format = TopologyFormat::hosts_file;
  std::size_t hosts = 0;
  std::size_t unplaced = 0;
  std::optional<std::size_t> zones;
  std::size_t layers = 0;
  // Top first. A path that ends above a layer counts as a group of that layer too.
  std::vector<std::size_t> groups_per_layer;
  std::size_t largest_bottom_group = 0;
  Sometimes<bool> more_pages;
  Sometimes<std::vector<std::int64_t>> block_sizes;
  // In natural order.
  std::vector<std::string> host_names;
  std::vector<std::string> duplicates;
};
SHAKEDOWN_FIELDS(TopologySummary, format, hosts, unplaced, zones, layers, groups_per_layer,
                 largest_bottom_group, more_pages, block_sizes, host_names)

TopologySummary summarise_topology(const TopologyFile& file) {
  using Path = std::vector<std::string>;
  TopologySummary summary{.format = file.format};
  if (file.format == TopologyFormat::aws_topology)
    summary.more_pages = file.next_page_line.has_value();
  if (file.format == TopologyFormat::slurm_block) summary.block_sizes = file.block_sizes;
  std::set<std::string> names;
  std::set<std::string> zones;
  std::map<Path, std::size_t> hosts_at;
  for (const formats::HostMention& mention : file.mentions) {
    const SitedHost& host = mention.host;
    if (!names.insert(host.name).second) {
      summary.duplicates.push_back(host.name);
      continue;
    }
    if (const auto& zone = host.zone ? host.zone : mention.zone_id) zones.insert(*zone);
    summary.layers = std::max(summary.layers, host.path.size());
    if (host.path.empty()) {
      ++summary.unplaced;
    } else {
      summary.largest_bottom_group = std::max(summary.largest_bottom_group, ++hosts_at[host.path]);
    }
  }
  summary.hosts = names.size();
  summary.host_names.assign(names.begin(), names.end());
  std::ranges::sort(summary.host_names, natural_less);
  if (!zones.empty()) summary.zones = zones.size();
  // In sorted order, a path starts a new group in every layer from where it leaves the last one.
  summary.groups_per_layer.resize(summary.layers);
  Path last;
  for (const auto& [path, count] : hosts_at) {
    const auto shared = std::ranges::mismatch(path, last).in1 - path.begin();
    for (auto layer = static_cast<std::size_t>(shared); layer < summary.layers; ++layer) {
      ++summary.groups_per_layer[layer];
    }
    last = path;
  }
  return summary;
}

Inspection inspect_topology(TextSource& text) {
  TopologyFile file = formats::read_topology_file(text);
  const TopologySummary summary = summarise_topology(file);
  Table table;
  table.rows = {{"format", name_of(file.format)},
                {"hosts", std::to_string(summary.host_names.size())},
                {"with no known place", std::to_string(summary.unplaced)},
                {"zones", formats::count_cell(summary.zones)},
                {"layers", std::to_string(summary.groups_per_layer.size())}};
  if (!summary.groups_per_layer.empty()) {
    table.rows.push_back(
        {"groups, top first", fmt::format("{}", fmt::join(summary.groups_per_layer, ", "))});
    table.rows.push_back({"largest bottom group", counted(summary.largest_bottom_group, "host")});
  }
  if (!file.block_sizes.empty()) {
    table.rows.push_back({"block sizes", fmt::format("{}", fmt::join(file.block_sizes, ", "))});
  }
  if (file.next_page_line) {
    file.warnings.emplace_back("a page is missing: the reply ends with a token for more hosts");
  }
  if (!summary.duplicates.empty()) {
    file.warnings.push_back("duplicate hosts, counted once: " + list_briefly(summary.duplicates));
  }
  return {summary, {table}, file.warnings};
}

}  // namespace

Format topology_format() { return {"topology", formats::claims_topology, inspect_topology}; }

}  // namespace shakedown::inspect
