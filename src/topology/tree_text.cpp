#include "topology/tree_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/units.h"

namespace shakedown::topology {
namespace {

// "0-3, 8, 10-11".
std::string position_ranges_text(const std::vector<std::size_t>& positions) {
  std::vector<std::string> ranges;
  for (std::size_t start = 0, end = 0; start < positions.size(); start = ++end) {
    while (end + 1 < positions.size() && positions[end + 1] == positions[end] + 1) ++end;
    ranges.push_back(start == end ? std::to_string(positions[start])
                                  : fmt::format("{}-{}", positions[start], positions[end]));
  }
  return list_briefly(ranges, 4);
}

std::vector<std::string> labels_down_to(const BottomNode& node, bool with_zone) {
  std::vector<std::string> labels;
  if (with_zone) labels.push_back("zone " + node.zone.value_or(unknown));
  labels.insert(labels.end(), node.path.begin(), node.path.end());
  if (node.path.empty()) labels.emplace_back("(no known switch)");
  return labels;
}

}  // namespace

Table bottom_node_table(const std::vector<BottomNode>& nodes) {
  const bool with_zone =
      std::ranges::any_of(nodes, [](const auto& node) { return node.zone.has_value(); });
  Table table{.header = {"node", "hosts", "used", "spare", "excluded", "positions"}};
  std::vector<std::string> above;
  for (const BottomNode& node : nodes) {
    const std::vector<std::string> labels = labels_down_to(node, with_zone);
    const auto shown =
        static_cast<std::size_t>(std::ranges::mismatch(labels, above).in1 - labels.begin());
    for (std::size_t depth = shown; depth + 1 < labels.size(); ++depth) {
      table.rows.push_back({std::string(2 * depth, ' ') + labels[depth], "", "", "", "", ""});
    }
    table.rows.push_back({std::string(2 * (labels.size() - 1), ' ') + labels.back(),
                          std::to_string(node.positions.size() + node.spares + node.excluded),
                          std::to_string(node.positions.size()), std::to_string(node.spares),
                          std::to_string(node.excluded), position_ranges_text(node.positions)});
    above = labels;
  }
  return table;
}

Table crossing_table(const PlaceResult& result) {
  Table table{.header = {"layer", "given order", "plain sort", "ours", "lower bound"}};
  for (std::size_t layer = 0; layer < result.layers.size(); ++layer) {
    const auto cell = [&](const std::vector<double>& bytes) {
      if (bytes.empty()) return unknown;
      return format_size({static_cast<std::uint64_t>(std::round(bytes[layer]))});
    };
    table.rows.push_back({result.layers[layer], cell(result.given_crossing_bytes),
                          cell(result.sorted_crossing_bytes), cell(result.crossing_bytes),
                          cell(result.lower_bound_bytes)});
  }
  return table;
}

}  // namespace shakedown::topology
