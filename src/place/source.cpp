#include <set>

#include "cloud/aws.h"
#include "cloud/live_topology.h"
#include "core/text.h"
#include "fleet/slurm_allocation.h"
#include "formats/topology/topology_reader.h"
#include "place/parts.h"

namespace shakedown::place {
namespace {

std::vector<Option> live_topology_options() {
  std::vector<Option> options = {
      {.name = "--instance-ids", .value = "ID", .help = "Only these instances", .many = true},
      {.name = "--placement-group",
       .value = "NAME",
       .help = "Only the instances of this placement group",
       .many = true}};
  return cloud::with_aws_options(options);
}

// Split at white space too, as "$(aws ... --output text)" gives them.
std::vector<std::string> typed_instance_ids(const Arguments& arguments) {
  std::vector<std::string> ids;
  std::set<std::string> seen;
  for (const std::string& value : arguments.list("--instance-ids")) {
    for (const std::string_view id : split_words(value)) {
      if (!id.starts_with("i-")) {
        throw bad_input({"--instance-ids"}, in_quotes(id) + " is not an instance id",
                        "give ids such as i-0123456789abcdef0, or the names in a hosts file");
      }
      if (!seen.emplace(id).second) {
        throw bad_input({"--instance-ids"}, "duplicate instance " + in_quotes(id),
                        "give each id once");
      }
      ids.emplace_back(id);
    }
  }
  if (ids.empty() && arguments.has("--instance-ids")) {
    throw bad_input({"--instance-ids"}, "the list is empty", "give at least one id");
  }
  return ids;
}

}  // namespace

std::vector<Option> topology_source_options() {
  std::vector<Option> options = live_topology_options();
  options.insert(options.begin(),
                 {"--aws", "", "Ask AWS for the topology, through the aws command"});
  return options;
}

Topology topology_from(const Arguments& arguments) {
  std::vector<formats::TopologyFile> files =
      formats::read_topology_files(arguments.all("TOPOLOGY"));
  if (arguments.has("--aws")) {
    const cloud::InstanceChoice choice{typed_instance_ids(arguments),
                                       arguments.all("--placement-group")};
    for (formats::TopologyFile& file :
         cloud::fetch_topology(cloud::aws_options_from(arguments), choice)) {
      files.push_back(std::move(file));
    }
    return formats::join_topology(files);
  }
  for (const Option& option : live_topology_options()) {
    if (!arguments.has(option.name)) continue;
    throw bad_input({option.name}, "it goes with --aws", "add --aws, or leave it out");
  }
  if (!files.empty()) return formats::join_topology(files);
  if (const auto live = fleet::slurm_topology()) return formats::join_topology({*live});
  throw bad_input(
      {"TOPOLOGY"}, "no topology is given",
      "name a file, or ask AWS with --aws, or run in an allocation of a Slurm that has one");
}

}  // namespace shakedown::place
