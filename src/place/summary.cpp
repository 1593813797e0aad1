#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/units.h"
#include "place/parts.h"

namespace shakedown::place {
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

std::vector<std::string> labels_down_to(const topology::BottomNode& node, bool with_zone) {
  std::vector<std::string> labels;
  if (with_zone) labels.push_back("zone " + node.zone.value_or(unknown));
  labels.insert(labels.end(), node.path.begin(), node.path.end());
  if (node.path.empty()) labels.emplace_back("(no known switch)");
  return labels;
}

// The tree, indented, with the hosts, spares and positions under each bottom node.
Table bottom_node_table(const std::vector<topology::BottomNode>& nodes) {
  const bool with_zone =
      std::ranges::any_of(nodes, [](const auto& node) { return node.zone.has_value(); });
  Table table{.header = {"node", "hosts", "used", "spare", "excluded", "positions"}};
  std::vector<std::string> above;
  for (const topology::BottomNode& node : nodes) {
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

std::string volume_text(double bytes) {
  return format_size({static_cast<std::uint64_t>(std::round(bytes))});
}

Blocks crossing_blocks(const topology::PlaceRequest& request, const topology::PlaceResult& result) {
  if (result.layers.empty()) {
    return {Paragraph{
        "Crossing bytes are unknown: the topology shows no switches and at most one zone."}};
  }
  Table table{.header = {"layer", "given order", "plain sort", "ours", "lower bound"}};
  for (std::size_t layer = 0; layer < result.layers.size(); ++layer) {
    const auto cell = [&](const std::vector<double>& bytes) {
      return bytes.empty() ? unknown : volume_text(bytes[layer]);
    };
    table.rows.push_back({result.layers[layer], cell(result.given_crossing_bytes),
                          cell(result.sorted_crossing_bytes), cell(result.crossing_bytes),
                          cell(result.lower_bound_bytes)});
  }
  std::string volumes = volume_text(request.dp_bytes) + " on each ring link";
  if (result.plan.pp > 1)
    volumes += ", " + volume_text(request.pp_bytes) + " on each pipeline link";
  return {Subheading{"Bytes that cross each layer in a step (modelled: " + volumes + ")"}, table,
          Paragraph{result.optimal ? "No order does better." : ""}};
}

Lines chosen_hosts_lines(const topology::PlaceResult& result) {
  const auto listed = [](const std::vector<std::string>& names) { return list_briefly(names, 64); };
  std::vector<std::string> lines = {
      "Order: " + listed(result.order),
      "Spares: " + (result.spares.empty() ? "none" : listed(result.spares))};
  if (!result.excluded.empty()) lines.push_back("Excluded: " + listed(result.excluded));
  for (const auto& [position, old_host, new_host] : result.replacements) {
    lines.push_back(
        fmt::format("Position {}: {} takes the place of {}.", position, new_host, old_host));
  }
  for (const auto& [limit, spanned] : result.breaches) {
    const std::string what = limit.layer == 0
                                 ? "zones, and --max-zones"
                                 : fmt::format("nodes of layer {}, and --max-groups", limit.layer);
    lines.push_back(
        fmt::format("Too spread out: the job spans {} {} allows {}.", spanned, what, limit.most));
  }
  if (!result.breaches.empty())
    lines.emplace_back("Get closer hosts, use fewer, or raise the limit.");
  return {lines};
}

}  // namespace

Blocks placement_summary(const Topology& tree, const topology::PlaceRequest& request,
                         const topology::PlaceResult& result,
                         const std::vector<topology::BottomNode>& nodes) {
  const topology::Plan& plan = result.plan;
  const Paragraph sizes{
      fmt::format("{} of {}, {} each: tp {}, cp {}, ep {}, dp {}, pp {}, in the order {}",
                  plan.hosts, counted(tree.hosts.size(), "host"),
                  counted(static_cast<std::size_t>(plan.gpus_per_host), "rank"), plan.tp, plan.cp,
                  plan.ep, plan.dp, plan.pp, topology::dimension_order_text(plan.dimensions))};
  Blocks blocks = crossing_blocks(request, result);
  blocks.insert(blocks.begin(), {sizes, bottom_node_table(nodes)});
  blocks.emplace_back(chosen_hosts_lines(result));
  return blocks;
}

}  // namespace shakedown::place
