#include "cloud/live_topology.h"

#include <algorithm>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "formats/topology/topology_file.h"

namespace shakedown::cloud {
namespace {

constexpr std::size_t most_ids_in_a_call = 100;

// As JSON, no value can pass for an option or for a file:// to read.
std::string aws_list_option(const std::string& option, const std::vector<std::string>& values) {
  return option + "=" + to_text(Json(values));
}

// `aws` follows the pages of each call by itself.
formats::TopologyFile describe_in_ec2(const AwsOptions& options, const std::string& operation,
                                      const std::vector<std::string>& ids,
                                      const std::vector<std::string>& more_arguments) {
  formats::TopologyFile file;
  file.name = "aws ec2 " + operation;
  for (std::size_t start = 0; start == 0 || start < ids.size(); start += most_ids_in_a_call) {
    const auto at = [&](std::size_t i) {
      return ids.begin() + static_cast<std::ptrdiff_t>(std::min(i, ids.size()));
    };
    std::vector<std::string> arguments = more_arguments;
    // EC2 refuses a page size together with ids.
    arguments.push_back(ids.empty() ? "--page-size=100"
                                    : aws_list_option("--instance-ids",
                                                      {at(start), at(start + most_ids_in_a_call)}));
    formats::read_cloud_json(call_aws(options, "ec2", operation, arguments), start == 0, file);
  }
  return file;
}

void warn_of_mixed_types(formats::TopologyFile& file) {
  std::set<std::string> types;
  for (const formats::HostMention& mention : file.mentions) {
    if (mention.host.instance_type) types.insert(*mention.host.instance_type);
  }
  if (types.size() < 2) return;
  file.warnings.push_back("AWS lists instances of several types: " +
                          list_briefly({types.begin(), types.end()}));
}

}  // namespace

std::vector<formats::TopologyFile> fetch_topology(const AwsOptions& options,
                                                  const InstanceChoice& choice) {
  std::vector<std::string> groups;
  if (!choice.placement_groups.empty()) {
    groups.push_back(aws_list_option("--group-names", choice.placement_groups));
  }
  formats::TopologyFile tree =
      describe_in_ec2(options, "describe-instance-topology", choice.ids, groups);
  std::vector<std::string> ids;
  ids.reserve(tree.mentions.size());
  for (const formats::HostMention& mention : tree.mentions) ids.push_back(mention.host.name);
  // An instance that was asked for by id stays, even if EC2 has no topology for it.
  std::set<std::string> seen(ids.begin(), ids.end());
  for (const std::string& id : choice.ids) {
    if (!groups.empty() || !seen.insert(id).second) continue;
    ids.push_back(id);
    tree.mentions.emplace_back().host.name = id;
  }
  if (ids.empty()) {
    throw bad_input({"--aws"}, "AWS lists no such instances with a topology",
                    "check --region, --profile and --placement-group; only running instances of "
                    "accelerated and HPC types have one");
  }
  formats::TopologyFile instances = describe_in_ec2(options, "describe-instances", ids, {});
  warn_of_mixed_types(instances);
  return {std::move(tree), std::move(instances)};
}

}  // namespace shakedown::cloud
