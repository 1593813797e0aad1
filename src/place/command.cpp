#include <fmt/format.h>

#include <cmath>

#include "core/json.h"
#include "core/text.h"
#include "core/units.h"
#include "place/commands.h"
#include "place/files.h"
#include "place/request.h"
#include "topology/place.h"
#include "topology/spread.h"
#include "topology/tree_text.h"

namespace shakedown::place {
namespace {

Json placement_json(const topology::PlaceRequest& request, const topology::PlaceResult& result,
                    const std::vector<topology::BottomNode>& nodes) {
  const topology::Plan& plan = result.plan;
  Json replacements = Json::array();
  for (const topology::Replacement& change : result.replacements) {
    replacements.push_back({{"position", change.position},
                            {"old_host", change.old_host},
                            {"new_host", change.new_host}});
  }
  Json breaches = Json::array();
  for (const topology::SpreadBreach& breach : result.breaches) {
    const std::size_t layer = breach.limit.layer;
    breaches.push_back({{"layer", layer == 0 ? "zone" : std::to_string(layer)},
                        {"most", breach.limit.most},
                        {"spanned", breach.spanned}});
  }
  const bool has_bound = result.lower_bound_bytes.size() == result.layers.size();
  return {{"order", result.order},
          {"spares", result.spares},
          {"excluded", result.excluded},
          {"unplaced", result.unplaced},
          {"plan",
           {{"hosts", plan.hosts},
            {"gpus_per_host", plan.gpus_per_host},
            {"tp", plan.tp},
            {"cp", plan.cp},
            {"ep", plan.ep},
            {"dp", plan.dp},
            {"pp", plan.pp},
            {"dimension_order", topology::dimension_order_text(plan.dimensions)},
            {"dp_bytes", request.dp_bytes},
            {"pp_bytes", request.pp_bytes}}},
          {"layers", result.layers},
          {"crossing_bytes", result.crossing_bytes},
          {"given_crossing_bytes", result.given_crossing_bytes},
          {"sorted_crossing_bytes", result.sorted_crossing_bytes},
          {"lower_bound_bytes", has_bound ? Json(result.lower_bound_bytes) : Json()},
          {"optimal", result.optimal},
          {"bottom_nodes", nodes},
          {"replacements", replacements},
          {"breaches", breaches}};
}

std::string crossing_text(const topology::PlaceRequest& request,
                          const topology::PlaceResult& result) {
  if (result.layers.empty()) {
    return "Crossing bytes are unknown: the topology shows no switches and at most one zone.\n";
  }
  const auto size = [](double bytes) {
    return format_size({static_cast<std::uint64_t>(std::round(bytes))});
  };
  std::string text =
      fmt::format("Bytes that cross each layer in a step (modelled: {} on each ring link",
                  size(request.dp_bytes));
  if (result.plan.pp > 1) text += fmt::format(", {} on each pipeline link", size(request.pp_bytes));
  return text + ")\n" + to_terminal(topology::crossing_table(result)) +
         (result.optimal ? "No order does better.\n" : "");
}

std::string chosen_hosts_text(const topology::PlaceResult& result) {
  constexpr std::size_t most_shown = 64;
  std::string text = "Order: " + list_briefly(result.order, most_shown) + "\n";
  text += "Spares: " + (result.spares.empty() ? "none" : list_briefly(result.spares, most_shown));
  text += "\n";
  if (!result.excluded.empty()) {
    text += "Excluded: " + list_briefly(result.excluded, most_shown) + "\n";
  }
  for (const topology::Replacement& change : result.replacements) {
    text += fmt::format("Position {}: {} takes the place of {}.\n", change.position,
                        change.new_host, change.old_host);
  }
  for (const topology::SpreadBreach& breach : result.breaches) {
    const auto [layer, most] = breach.limit;
    text += layer == 0 ? fmt::format(
                             "Too spread out: the job spans {} zones, and --max-zones allows {}.\n",
                             breach.spanned, most)
                       : fmt::format(
                             "Too spread out: the job spans {} nodes of layer {}, and "
                             "--max-groups allows {}.\n",
                             breach.spanned, layer, most);
  }
  if (!result.breaches.empty()) text += "Get closer hosts, use fewer, or raise the limit.\n";
  return text;
}

Reply answer_place(const Arguments& arguments) {
  const Topology tree = topology_from(arguments);
  Reply reply{.warnings = tree.warnings};
  const topology::PlaceRequest request = place_request_from(arguments, tree, reply.warnings);
  const topology::PlaceResult result = topology::place(tree, request);
  const std::vector<topology::BottomNode> nodes = topology::bottom_nodes_of(tree, result);
  const topology::Plan& plan = result.plan;

  reply.warnings.insert(reply.warnings.end(), result.warnings.begin(), result.warnings.end());
  reply.json = placement_json(request, result, nodes);
  reply.text = fmt::format(
      "{} of {}, {} each: tp {}, cp {}, ep {}, dp {}, pp {}, in the order {}\n\n{}\n{}\n{}",
      plan.hosts, counted(tree.hosts.size(), "host"),
      counted(static_cast<std::size_t>(plan.gpus_per_host), "rank"), plan.tp, plan.cp, plan.ep,
      plan.dp, plan.pp, topology::dimension_order_text(plan.dimensions),
      to_terminal(topology::bottom_node_table(nodes)), crossing_text(request, result),
      chosen_hosts_text(result));
  if (!result.breaches.empty()) reply.exit = ExitCode::rejected;
  write_launch_files(arguments, tree, result, reply);
  return reply;
}

}  // namespace

Command place_command() {
  std::vector<Option> options = {
      {.name = "TOPOLOGY", .help = "Files that say where the hosts sit", .many = true}};
  for (const Option& option : place_request_options()) options.push_back(option);
  for (const Option& option : place_file_options()) options.push_back(option);
  return {.name = "place",
          .summary = "Choose hosts and order ranks so that the fewest bytes cross the network",
          .example = "place topology.json --use 32 --tp 8 --pp 4 --dp-bytes 30GB --pp-bytes 4GB",
          .options = options,
          .answer = answer_place};
}

}  // namespace shakedown::place
