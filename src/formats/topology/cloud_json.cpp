#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "formats/topology/topology_file.h"
#include "text/json_text.h"

namespace shakedown::formats {
namespace {

constexpr const char* save_reply_again = "save the reply again, without --query and unedited";

// Null counts as an empty list.
const JsonValue& list_member(const JsonValue& value, std::string_view key) {
  const JsonValue& list = member(value, key);
  if (list.is_array() || list.is_null()) return list;
  throw bad_input({}, fmt::format("{} is not a list", key), save_reply_again);
}

void add_alias(SitedHost& host, const std::optional<std::string>& alias) {
  if (alias) host.aliases.push_back(*alias);
}

std::string after_last_slash(const std::string& text) { return text.substr(text.rfind('/') + 1); }

// For an instance outside any UltraServer, AWS may give the word and not the value.
std::optional<std::string> domain_member(const JsonValue& value, std::string_view key) {
  const std::optional<std::string> domain = text_member(value, key);
  return domain == "null" ? std::nullopt : domain;
}

void describe_aws_topology(const JsonValue& instance, HostMention& mention) {
  mention.host.instance_type = text_member(instance, "InstanceType");
  mention.host.zone = text_member(instance, "AvailabilityZone");
  mention.zone_id = text_member(instance, "ZoneId");
  mention.host.fast_domain = domain_member(instance, "CapacityBlockId");
  for (const JsonValue& node : list_member(instance, "NetworkNodes")) {
    if (!node.is_string() && !node.is_null()) {
      throw bad_input({}, "NetworkNodes holds something other than names", save_reply_again);
    }
    if (node.is_null() || node.get_ref<const std::string&>().empty()) break;
    mention.host.path.push_back(node.get<std::string>());
  }
}

void describe_aws_instance(const JsonValue& instance, HostMention& mention) {
  const JsonValue& placement = member(instance, "Placement");
  mention.host.instance_type = text_member(instance, "InstanceType");
  mention.host.zone = text_member(placement, "AvailabilityZone");
  mention.zone_id = text_member(placement, "AvailabilityZoneId");
  mention.host.address = text_member(instance, "PrivateIpAddress");
  mention.dns_name = text_member(instance, "PrivateDnsName");
  if (!mention.dns_name) mention.dns_name = mention.host.address;
  mention.stopped = text_member(member(instance, "State"), "Name").value_or("running") != "running";
  add_alias(mention.host, text_member(instance, "PublicDnsName"));
  add_alias(mention.host, text_member(instance, "PublicIpAddress"));
  for (const JsonValue& tag : list_member(instance, "Tags")) {
    if (text_member(tag, "Key") == "Name") add_alias(mention.host, text_member(tag, "Value"));
  }
}

// Labels with one prefix that name the network nodes above a host, top first.
struct LabelFamily {
  std::string prefix;
  std::vector<std::string> layers;
  // Its layers are numbered from the host up, so a small network has none of the top ones.
  bool counts_upwards = false;
};

std::vector<std::string> path_of_node_labels(const JsonValue& labels) {
  static const std::vector<LabelFamily> families = {
      {"topology.k8s.aws/network-node-layer-", {"1", "2", "3", "4", "5", "6", "7", "8"}},
      {"cloud.google.com/gce-topology-", {"block", "subblock"}},
      {"oci.oraclecloud.com/rdma.", {"hpc_island_id", "network_block_id", "local_block_id"}},
      {"backend.coreweave.cloud/", {"fabric", "superpod", "leafgroup"}},
      {"ib.coreweave.cloud/", {"fabric", "superpod", "leafgroup"}},
      {"topology.nebius.com/", {"gpu-cluster-id", "tier-2", "tier-1", "tier-0"}},
      {"fabric.topograph.run/tier-", {"7", "6", "5", "4", "3", "2", "1", "0"}, true},
      {"network.topology.nvidia.com/", {"core", "spine", "leaf"}, true}};
  std::vector<std::string> path;
  for (const LabelFamily& family : families) {
    for (const std::string& layer : family.layers) {
      const auto node = text_member(labels, family.prefix + layer);
      if (node) path.push_back(*node);
      if (!node && !(family.counts_upwards && path.empty())) break;
    }
    if (!path.empty()) break;
  }
  return path;
}

void describe_kubernetes_node(const JsonValue& node, HostMention& mention) {
  SitedHost& host = mention.host;
  const JsonValue& labels = member(member(node, "metadata"), "labels");
  host.path = path_of_node_labels(labels);
  host.zone = text_member(labels, "topology.kubernetes.io/zone");
  mention.zone_id = text_member(labels, "topology.k8s.aws/zone-id");
  host.instance_type = text_member(labels, "node.kubernetes.io/instance-type");
  for (const char* label : {"nvidia.com/gpu.clique", "topology.k8s.aws/ultraserver-id",
                            "ds.coreweave.com/nvlink.domain", "accelerator.topograph.run/domain",
                            "network.topology.nvidia.com/accelerator"}) {
    if (!host.fast_domain) host.fast_domain = domain_member(labels, label);
  }
  add_alias(host, text_member(labels, "kubernetes.io/hostname"));
  if (const auto provider = text_member(member(node, "spec"), "providerID")) {
    add_alias(host, after_last_slash(*provider));
  }
  for (const JsonValue& address : list_member(member(node, "status"), "addresses")) {
    if (!host.address && text_member(address, "type") == "InternalIP") {
      host.address = text_member(address, "address");
    }
    add_alias(host, text_member(address, "address"));
  }
}

void describe_gcp_instance(const JsonValue& instance, HostMention& mention) {
  const auto physical_host = text_member(member(instance, "resourceStatus"), "physicalHost");
  mention.host.path = path_above_machine(physical_host.value_or(""));
  if (const auto zone = text_member(instance, "zone")) mention.host.zone = after_last_slash(*zone);
  if (const auto type = text_member(instance, "machineType")) {
    mention.host.instance_type = after_last_slash(*type);
  }
  const JsonValue& interfaces = list_member(instance, "networkInterfaces");
  if (!interfaces.empty()) mention.host.address = text_member(interfaces.front(), "networkIP");
  mention.stopped = text_member(instance, "status").value_or("RUNNING") != "RUNNING";
}

struct ReplyHosts {
  TopologyFormat format;
  std::vector<const JsonValue*> items;

  void add_all(const JsonValue& list) {
    for (const JsonValue& item : list) items.push_back(&item);
  }
};

ReplyHosts hosts_of_reply(const JsonValue& reply) {
  ReplyHosts hosts{TopologyFormat::aws_topology, {}};
  if (reply.contains("Reservations")) {
    hosts.format = TopologyFormat::aws_instances;
    for (const JsonValue& reservation : list_member(reply, "Reservations")) {
      hosts.add_all(list_member(reservation, "Instances"));
    }
    return hosts;
  }
  if (reply.contains("Instances")) {
    hosts.add_all(list_member(reply, "Instances"));
    return hosts;
  }
  if (text_member(reply, "kind") == "NodeList") hosts.format = TopologyFormat::kubernetes;
  const JsonValue& list = reply.contains("items") ? list_member(reply, "items") : reply;
  if (list.is_array()) {
    hosts.add_all(list);
  } else {
    hosts.items.push_back(&reply);
  }
  for (const JsonValue* item : hosts.items) {
    const std::optional<std::string> kind = text_member(*item, "kind");
    if (item->contains("NetworkNodes")) return {TopologyFormat::aws_topology, hosts.items};
    if (kind == "Node") return {TopologyFormat::kubernetes, hosts.items};
    if (kind == "compute#instance" || item->contains("resourceStatus")) {
      return {TopologyFormat::gcp_physical_host, hosts.items};
    }
  }
  if (hosts.format == TopologyFormat::kubernetes) return hosts;
  throw bad_input({}, "this JSON lists no hosts in a known form",
                  "give the reply of `aws ec2 describe-instance-topology`, `kubectl get nodes -o "
                  "json` or `gcloud compute instances list --format=json`");
}

}  // namespace

bool claims_cloud_json(std::string_view head) {
  const auto has = [&](std::string_view part) { return contains(head, part); };
  return has("\"NetworkNodes\"") || has("\"Reservations\"") || has("\"compute#instance\"") ||
         has("\"physicalHost\"") || (has("\"Instances\"") && !has("\"InstanceGroupName\"")) ||
         (has("\"metadata\"") && has("\"kind\"") && (has("\"Node\"") || has("\"NodeList\"")));
}

void read_cloud_json(const JsonDocument& reply, bool is_first, TopologyFile& file) {
  const ReplyHosts hosts = located(reply.where, [&] { return hosts_of_reply(reply.value); });
  if (!is_first && hosts.format != file.format) {
    throw bad_input(reply.where,
                    fmt::format("a reply of the format {} follows one of the format {}",
                                name_of(hosts.format), name_of(file.format)),
                    "keep each command's replies in a file of their own, and give both files");
  }
  file.format = hosts.format;
  // The hosts' lines are found in one pass over the text.
  std::string_view rest = reply.text;
  std::size_t line = reply.where.line;
  for (const JsonValue* item : hosts.items) {
    using enum TopologyFormat;
    const std::optional<std::string> name =
        file.format == kubernetes
            ? text_member(member(*item, "metadata"), "name")
            : text_member(*item, file.format == gcp_physical_host ? "name" : "InstanceId");
    if (!name) {
      throw bad_input({file.name, line}, "the next host in the reply has no name or id",
                      save_reply_again);
    }
    const std::size_t at = rest.find('"' + *name + '"');
    if (at != rest.npos)
      line += static_cast<std::size_t>(std::ranges::count(rest.substr(0, at), '\n'));
    rest = at == rest.npos ? std::string_view() : rest.substr(at + 1);
    HostMention& mention = file.mentions.emplace_back(HostMention{{.name = *name}, line});
    located({file.name, line}, [&] {
      if (file.format == aws_topology) describe_aws_topology(*item, mention);
      if (file.format == aws_instances) describe_aws_instance(*item, mention);
      if (file.format == kubernetes) describe_kubernetes_node(*item, mention);
      if (file.format == gcp_physical_host) describe_gcp_instance(*item, mention);
    });
    if (member(member(*item, "spec"), "unschedulable") == true) {
      file.warnings.push_back(fmt::format("node {} is cordoned", in_quotes(*name)));
    }
  }
  file.next_page_line.reset();
  for (const char* key : {"NextToken", "nextPageToken"}) {
    if (text_member(reply.value, key)) file.next_page_line = reply.where_is(key).line;
  }
  if (text_member(member(reply.value, "metadata"), "continue")) {
    file.next_page_line = reply.where_is("continue").line;
  }
}

std::vector<std::string> path_above_machine(std::string_view physical_host) {
  std::vector<std::string> path;
  for (const std::string_view part : split(physical_host, '/')) {
    if (!part.empty()) path.emplace_back(part);
  }
  if (!path.empty()) path.pop_back();
  return path;
}

}  // namespace shakedown::formats
