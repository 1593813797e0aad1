#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/text.h"
#include "place/commands.h"
#include "place/parts.h"
#include "topology/host_tree.h"

namespace shakedown::place {
namespace {

struct PlacedSizes : topology::Plan {
  std::string dimension_order;
};
SHAKEDOWN_FIELDS(PlacedSizes, hosts, gpus_per_host, tp, cp, ep, dp, pp, dimension_order, dp_bytes,
                 pp_bytes)

// The hosts that share a zone and a whole path.
struct BottomNode {
  std::optional<std::string> zone;
  // Empty for hosts whose place is unknown.
  std::vector<std::string> path;
  // Of the order, rising.
  std::vector<std::size_t> positions;
  std::size_t spares = 0;
  std::size_t excluded = 0;
};
SHAKEDOWN_FIELDS(BottomNode, zone, path, positions, spares, excluded)

struct PlacedJob {
  Flat<topology::PlaceResult> result;
  PlacedSizes plan;
  std::vector<BottomNode> bottom_nodes;
  // With --out.
  Sometimes<WrittenFiles> files;
};
SHAKEDOWN_FIELDS(PlacedJob, result, plan, bottom_nodes, files)

// In the tree's order.
std::vector<BottomNode> bottom_nodes_of(const Topology& network,
                                        const topology::PlaceResult& result) {
  std::vector<BottomNode> nodes;
  std::map<std::string_view, std::size_t> node_of;
  const topology::HostTree tree = topology::host_tree_of(network);
  for (const SitedHost* host : tree.hosts) {
    if (nodes.empty() || nodes.back().path != host->path ||
        (tree.zoned && nodes.back().zone != host->zone)) {
      nodes.push_back({.zone = host->zone, .path = host->path});
    }
    node_of[host->name] = nodes.size() - 1;
  }
  for (std::size_t position = 0; position < result.order.size(); ++position) {
    nodes[node_of.at(result.order[position])].positions.push_back(position);
  }
  for (const std::string& name : result.spares) ++nodes[node_of.at(name)].spares;
  for (const std::string& name : result.excluded) ++nodes[node_of.at(name)].excluded;
  return nodes;
}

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

// The tree, indented, with the hosts, spares and positions under each bottom node.
Table bottom_node_table(const std::vector<BottomNode>& nodes) {
  const bool with_zone =
      std::ranges::any_of(nodes, [](const auto& node) { return node.zone.has_value(); });
  Table table{.header = {"switch", "hosts", "used", "spare", "excluded", "node ranks"}};
  std::vector<std::string> above;
  for (const BottomNode& node : nodes) {
    std::vector<std::string> labels = node.path;
    if (labels.empty()) labels.emplace_back("(no known switch)");
    if (with_zone) labels.insert(labels.begin(), "zone " + node.zone.value_or(unknown));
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

// "between zones", "between layer-2 switches".
std::string across(const std::string& layer) {
  return layer == "zone" ? "between zones" : "between layer-" + layer + " switches";
}

// What the order gains at the highest layer where it differs from the given one.
std::string gain_text(const topology::PlaceResult& result) {
  if (result.layers.empty()) return "The topology shows no switches or zones to choose between.";
  const auto [chosen, given] =
      std::ranges::mismatch(result.crossing_bytes, result.given_crossing_bytes);
  const std::string best = result.optimal ? " No order does better." : "";
  if (chosen == result.crossing_bytes.end()) return "It sends as much as the given order." + best;
  return fmt::format(
      "It sends {} {} in a step, where the given order sends {}.{}", volume_text(*chosen),
      across(result.layers[chosen - result.crossing_bytes.begin()]), volume_text(*given), best);
}

Blocks crossing_blocks(const topology::PlaceResult& result) {
  if (result.layers.empty()) return {};
  Table table{
      .header = {"traffic", "given order", "sorted by switch", "this order", "lower bound"}};
  for (std::size_t layer = 0; layer < result.layers.size(); ++layer) {
    const auto& bound = result.lower_bound_bytes;
    table.rows.push_back({across(result.layers[layer]),
                          volume_text(result.given_crossing_bytes[layer]),
                          volume_text(result.sorted_crossing_bytes[layer]),
                          volume_text(result.crossing_bytes[layer]),
                          bound ? volume_text(bound->at(layer)) : unknown});
  }
  const topology::Plan& plan = result.plan;
  const std::string pipeline =
      plan.pp > 1 ? ", and " + volume_text(plan.pp_bytes) + " to the next pipeline stage" : "";
  const Paragraph basis{
      fmt::format("These are a model's figures, in which each host sends {} to the next in its "
                  "data-parallel ring{}.",
                  volume_text(plan.dp_bytes), pipeline)};
  return {Subheading{"Traffic in a step (layer 1 is the top of the network)"}, table, basis};
}

Lines answer_lines(const topology::PlaceResult& result) {
  std::vector<std::string> lines;
  for (const auto& [layer, most, spanned] : result.breaches) {
    const std::string what = layer == "zone" ? "zones, and --max-zones"
                                             : "layer-" + layer + " switches, and --max-groups";
    lines.push_back(
        fmt::format("Too spread out: the job spans {} {} allows {}.", spanned, what, most));
  }
  if (!lines.empty()) lines.emplace_back("Get closer hosts, use fewer, or raise the limit.");
  lines.push_back("Order: " + list_briefly(result.order, 64));
  lines.push_back(gain_text(result));
  lines.push_back("Spares: " + (result.spares.empty() ? "none" : list_briefly(result.spares, 64)));
  if (!result.excluded.empty()) lines.push_back("Excluded: " + list_briefly(result.excluded, 64));
  for (const auto& [position, old_host, new_host] : result.replacements) {
    lines.push_back(
        fmt::format("Node rank {}: {} takes the place of {}.", position, new_host, old_host));
  }
  return {lines};
}

Answer<PlacedJob> answer_place(const Arguments& arguments) {
  const Topology tree = topology_from(arguments);
  Answer<PlacedJob> answer{.warnings = tree.warnings};
  const topology::PlaceRequest request = place_request_from(arguments, tree, answer.warnings);
  const topology::PlaceResult result = topology::place(tree, request);
  answer.warnings.insert(answer.warnings.end(), result.warnings.begin(), result.warnings.end());
  const topology::Plan& plan = result.plan;
  const std::string dimensions = topology::dimension_order_text(plan.dimensions);
  answer.record = {result, {plan, dimensions}, bottom_nodes_of(tree, result)};
  const Paragraph sizes{fmt::format(
      "The job uses {} of {}, with {} on each: tp {}, cp {}, ep {}, dp {}, pp {} ({}).", plan.hosts,
      counted(tree.hosts.size(), "host"), counted(plan.gpus_per_host, "rank"), plan.tp, plan.cp,
      plan.ep, plan.dp, plan.pp, dimensions)};
  answer.shown = crossing_blocks(result);
  Lines lead = answer_lines(result);
  if (arguments.has("--out")) {
    answer.shown.emplace_back(
        write_launch_files(arguments, tree, result, answer.record.files.emplace()));
  } else if (result.breaches.empty()) {
    lead.items.emplace_back(
        "Add --out DIR to write the files that make mpirun, srun or torchrun keep this order.");
  }
  answer.shown.insert(answer.shown.begin(),
                      {lead, sizes, bottom_node_table(answer.record.bottom_nodes)});
  if (!result.breaches.empty()) answer.exit = ExitCode::rejected;
  return answer;
}

}  // namespace

Command place_command() {
  return {.name = "place",
          .summary = "Choose hosts and order ranks so that the fewest bytes cross the network",
          .example = "place topology.json --use 32 --tp 8 --pp 4 --dp-bytes 30GB --pp-bytes 4GB",
          .options = place_options(),
          .answer = answer_place};
}

}  // namespace shakedown::place
