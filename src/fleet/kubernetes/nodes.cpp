#include "fleet/kubernetes/nodes.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "formats/topology/topology_file.h"

namespace shakedown::kubernetes {
namespace {

// A count above this is of shares in one device, such as rdma/rdma_shared_device_a's 63 or 1k.
constexpr std::int64_t most_fabric_devices = 32;
const std::string efa_resource = "vpc.amazonaws.com/efa";

bool is_gpu_resource(const std::string& name) {
  return name == "nvidia.com/gpu" || name == "amd.com/gpu";
}

bool is_fabric_resource(const std::string& name) {
  return name == efa_resource || name == "nvidia.com/mlnxnics" || contains(name, "rdma");
}

const JsonValue& limits_of(const JsonValue& container) {
  return member(member(container, "resources"), "limits");
}

// The job's own manifest must be measured with the devices that it asks for, and no others.
bool asks_for_devices(const JsonValue& pod) {
  const JsonValue& spec = member(pod, "spec");
  for (const JsonValue& container : array_member(spec, "containers")) {
    for (const auto& limit : limits_of(container).items()) {
      if (contains(limit.key(), "/")) return true;
    }
  }
  return spec.contains("resourceClaims");
}

std::map<std::string, std::string> all_devices_of(const JsonValue& allocatable) {
  std::map<std::string, std::string> devices;
  for (const auto& resource : allocatable.items()) {
    const std::string& name = resource.key();
    const std::string quantity = text_of(resource.value());
    if (quantity == "0") continue;
    const bool is_few = parse_integer(quantity).value_or(1000) <= most_fabric_devices;
    if (is_gpu_resource(name)) devices[name] = quantity;
    if (is_fabric_resource(name)) devices[name] = is_few || name == efa_resource ? quantity : "1";
  }
  // libfabric's EFA provider uses them where the node has any, and dies if the pod may not.
  const std::string huge_pages = text_member(allocatable, "hugepages-2Mi").value_or("0");
  if (devices.contains(efa_resource) && huge_pages != "0") devices["hugepages-2Mi"] = huge_pages;
  return devices;
}

bool tolerates(const JsonValue& toleration, const JsonValue& taint) {
  const auto fits = [&](const char* key) {
    return !text_member(toleration, key) || text_member(toleration, key) == text_member(taint, key);
  };
  return fits("key") && fits("effect") &&
         (text_member(toleration, "operator") == "Exists" ||
          text_member(toleration, "value") == text_member(taint, "value"));
}

const JsonValue& taints_of(const JsonValue& node) {
  return array_member(member(node, "spec"), "taints");
}

bool marks_the_pool(const JsonValue& taint, const JsonValue& nodes) {
  const std::optional<std::string> key = text_member(taint, "key");
  // Kubernetes's own taints say that something is wrong, or that the node is not for work.
  if (contains(key.value_or(""), "kubernetes.io/")) return false;
  return std::ranges::all_of(nodes, [&](const JsonValue& node) {
    return std::ranges::any_of(taints_of(node), [&](const JsonValue& other) {
      return text_member(other, "key") == key && member(other, "value") == member(taint, "value");
    });
  });
}

void weigh_taints(const JsonValue& item, const JsonValue& pod, const JsonValue& pool, Node& node) {
  for (const JsonValue& taint : taints_of(item)) {
    const std::string key = text_member(taint, "key").value_or("");
    const std::string effect = text_member(taint, "effect").value_or("");
    if (effect == "PreferNoSchedule" ||
        std::ranges::any_of(array_member(member(pod, "spec"), "tolerations"),
                            [&](const JsonValue& own) { return tolerates(own, taint); })) {
      continue;
    }
    if (is_gpu_resource(key) || is_fabric_resource(key) ||
        (!pool.empty() && marks_the_pool(taint, pool))) {
      node.tolerations.push_back({{"key", key}, {"operator", "Exists"}, {"effect", effect}});
    } else {
      node.trouble = fmt::format("has the taint {}:{}", key, effect);
      if (key.starts_with("node-role.kubernetes.io")) node.has_other_role = true;
    }
  }
}

std::optional<int> gpus_among(const JsonValue& resources) {
  std::optional<int> gpus;
  for (const auto& resource : resources.items()) {
    if (!is_gpu_resource(resource.key())) continue;
    gpus =
        gpus.value_or(0) + static_cast<int>(parse_integer(text_of(resource.value())).value_or(0));
  }
  return gpus;
}

}  // namespace

std::string text_of(const JsonValue& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

const JsonValue& status_item(const JsonValue& object, const char* list, const char* key,
                             const JsonValue& value) {
  static const JsonValue none;
  for (const JsonValue& item : array_member(member(object, "status"), list)) {
    if (member(item, key) == value) return item;
  }
  return none;
}

std::size_t main_container_of(const JsonValue& pod) {
  const JsonValue& containers = array_member(member(pod, "spec"), "containers");
  for (std::size_t i = 0; i < containers.size(); ++i) {
    if (gpus_among(limits_of(containers[i])) > 0) return i;
  }
  return 0;
}

const JsonValue& main_container(const JsonValue& pod) {
  static const JsonValue none;
  const JsonValue& containers = array_member(member(pod, "spec"), "containers");
  return containers.empty() ? none : containers[main_container_of(pod)];
}

std::optional<int> gpus_of_pod(const JsonValue& pod) {
  return gpus_among(limits_of(main_container(pod)));
}

std::vector<Node> read_nodes(const JsonValue& list, const JsonValue& pod, bool is_a_pool) {
  const JsonValue& items = array_member(list, "items");
  if (items.empty()) return {};
  formats::TopologyFile topology;
  formats::read_cloud_json({list, {"kubectl get nodes"}, ""}, true, topology);
  const JsonValue no_pool = JsonValue::array();
  std::vector<Node> nodes;
  for (const JsonValue& item : items) {
    Node node{
        .site = topology.mentions.at(nodes.size()).host,
        .is_ready = member(status_item(item, "conditions", "type", "Ready"), "status") == "True"};
    const JsonValue& allocatable = member(member(item, "status"), "allocatable");
    node.gpus = gpus_among(allocatable);
    node.site.slots = std::max(1, gpus_of_pod(pod).value_or(node.gpus.value_or(1)));
    if (!asks_for_devices(pod)) node.devices = all_devices_of(allocatable);
    weigh_taints(item, pod, is_a_pool ? items : no_pool, node);
    if (member(member(item, "spec"), "unschedulable") == true) node.trouble = "is cordoned";
    if (!node.is_ready) node.trouble = "is not ready";
    nodes.push_back(std::move(node));
  }
  std::ranges::sort(nodes, natural_less, &Node::name);
  return nodes;
}

}  // namespace shakedown::kubernetes
