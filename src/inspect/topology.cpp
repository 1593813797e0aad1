#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/json.h"
#include "core/text.h"
#include "document/table.h"
#include "formats/topology/summary.h"
#include "inspect/inspections.h"

namespace shakedown::inspect {
namespace {

std::string topology_summary_text(const formats::TopologyFile& file,
                                  const formats::TopologySummary& summary) {
  Table table;
  table.rows = {{"format", formats::format_name(file.format)},
                {"hosts", std::to_string(summary.host_names.size())},
                {"with no known place", std::to_string(summary.unplaced)},
                {"zones", summary.zones ? std::to_string(*summary.zones) : unknown},
                {"layers", std::to_string(summary.groups_per_layer.size())}};
  if (!summary.groups_per_layer.empty()) {
    table.rows.push_back(
        {"groups, top first", fmt::format("{}", fmt::join(summary.groups_per_layer, ", "))});
    table.rows.push_back({"largest bottom group", counted(summary.largest_bottom_group, "host")});
  }
  if (!file.block_sizes.empty()) {
    table.rows.push_back({"block sizes", fmt::format("{}", fmt::join(file.block_sizes, ", "))});
  }
  return to_terminal(table);
}

}  // namespace

Reply inspect_topology(TextSource& text) {
  using formats::TopologyFormat;
  const formats::TopologyFile file = formats::read_topology_file(text);
  const formats::TopologySummary summary = formats::summarise_topology(file);
  Reply reply{.json = {{"format", formats::format_name(file.format)},
                       {"hosts", summary.host_names.size()},
                       {"unplaced", summary.unplaced},
                       {"zones", summary.zones},
                       {"layers", summary.groups_per_layer.size()},
                       {"groups_per_layer", summary.groups_per_layer},
                       {"largest_bottom_group", summary.largest_bottom_group}},
              .text = topology_summary_text(file, summary),
              .warnings = file.warnings};
  if (file.format == TopologyFormat::aws_topology) {
    reply.json["more_pages"] = file.next_page_line.has_value();
  }
  if (file.format == TopologyFormat::slurm_block) reply.json["block_sizes"] = file.block_sizes;
  reply.json["host_names"] = summary.host_names;
  if (file.next_page_line) {
    reply.warnings.emplace_back("a page is missing: the reply ends with a token for more hosts");
  }
  if (!summary.duplicates.empty()) {
    reply.warnings.push_back("duplicate hosts, counted once: " + list_briefly(summary.duplicates));
  }
  return reply;
}

}  // namespace shakedown::inspect
