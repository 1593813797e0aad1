#include "fleet/kubernetes/cluster.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "fleet/kubernetes/pod.h"
#include "formats/hosts_file.h"
#include "formats/prefixed_document.h"
#include "options/value.h"
#include "os/progress.h"

namespace shakedown::kubernetes {
namespace {

// Less to read than whole pods, of which a shared cluster has very many.
constexpr const char* gpus_by_pod =
    R"(jsonpath={range .items[*]}{.spec.nodeName},{.metadata.labels.shakedown/run},)"
    R"({.spec.containers[*].resources.limits.nvidia\.com/gpu} )"
    R"({.spec.containers[*].resources.limits.amd\.com/gpu}{"\n"}{end})";

JsonValue kubectl_list(const Kubectl& kubectl, const std::string& kind,
                       const std::string& selector) {
  const std::string reply =
      kubectl.run("list the " + kind, {"get", kind, "--selector=" + selector, "-o", "json"});
  JsonValue list = JsonValue::parse(reply, nullptr, false);
  if (list.is_object()) return list;
  throw could_not_run(fmt::format("kubectl's list of {} is not JSON: {}", kind, in_quotes(reply)),
                      "check that nothing else prints when kubectl runs");
}

}  // namespace

Cluster::Cluster(Options options, const std::vector<std::string>& arguments)
    : options_(std::move(options)), model_(model_pod(options_.pod_template, options_.image)) {
  kubectl_ = pinned_kubectl(arguments, options_.name_space
                                           ? options_.name_space
                                           : text_member(member(model_, "metadata"), "namespace"));
  std::vector<std::string> labels;
  if (options_.selector) labels.push_back(*options_.selector);
  for (const auto& label : member(member(model_, "spec"), "nodeSelector").items()) {
    labels.push_back(label.key() + "=" + text_of(label.value()));
  }
  selector_ = join(labels, ",");
}

std::vector<Node> Cluster::nodes() const {
  return read_nodes(kubectl_list(kubectl_, "nodes", selector_), model_,
                    options_.selector.has_value());
}

JsonValue Cluster::pods_labelled(const std::string& selector) const {
  return array_member(kubectl_list(kubectl_, "pods", selector), "items");
}

std::vector<Node> Cluster::nodes_of_existing_pods() const {
  const std::string labels = options_.pods.value_or("");
  std::multimap<std::string, JsonValue> pods;
  for (const JsonValue& pod : pods_labelled(labels)) {
    const auto node = text_member(member(pod, "spec"), "nodeName");
    if (has_ended(pod) || is_being_deleted(pod)) continue;
    pods.emplace(node.value_or(name_of_pod(pod)), pod);
  }
  if (pods.empty()) {
    throw bad_input({}, "no running pod has the labels " + in_quotes(labels),
                    "check --pods and --namespace against `kubectl get pods --show-labels`");
  }
  std::vector<Node> known;
  try {
    known = nodes();
  } catch (const Error& error) {
    if (options_.selector) throw;
    os::progress::warn(fmt::format("zones and topology are unknown: {}", error.what()));
  }
  std::vector<Node> hosts;
  for (const auto& [name, pod] : pods) {
    const auto node = std::ranges::find(known, name, &Node::name);
    if (node == known.end() && options_.selector) continue;
    Node host{.site = node == known.end() ? SitedHost{} : node->site};
    host.site.name = pods.count(name) == 1 ? name : name_of_pod(pod);
    host.site.slots = std::max(1, gpus_of_pod(pod).value_or(1));
    if (!is_running(pod)) host.trouble = "has a pod that is not running";
    hosts.push_back(std::move(host));
  }
  std::ranges::sort(hosts, natural_less, &Node::name);
  return hosts;
}

std::vector<Node> Cluster::selected(bool is_named_by_file) const {
  std::vector<Node> found = options_.pods ? nodes_of_existing_pods() : nodes();
  if (found.empty()) {
    throw bad_input({}, "no node has the labels " + in_quotes(selector_),
                    "check --selector against `kubectl get nodes --show-labels`");
  }
  if (options_.pods || options_.selector || is_named_by_file) return found;
  const bool has_gpus = std::ranges::any_of(found, [](auto& node) { return node.gpus > 0; });
  std::erase_if(found,
                [&](const Node& node) { return has_gpus ? !node.gpus : node.has_other_role; });
  return found;
}

void Cluster::mark_busy(std::vector<Node>& nodes, bool counts_our_pods) const {
  if (options_.pods) return;
  const auto list = [&](const char* scope) {
    return kubectl_.attempt({"get", "pods", scope, "-o", gpus_by_pod,
                             "--field-selector=status.phase!=Succeeded,status.phase!=Failed"});
  };
  // What we may not see, the scheduler will tell.
  os::Finished call = list("--all-namespaces");
  if (!call.succeeded()) call = list("--all-namespaces=false");
  std::map<std::string, std::int64_t, std::less<>> taken;
  for (const std::string_view line : split(call.output, '\n')) {
    const std::vector<std::string_view> fields = split(line, ',');
    if (fields.size() != 3 || (!fields[1].empty() && !counts_our_pods)) continue;
    for (const std::string_view count : split_words(fields[2])) {
      taken[std::string(fields[0])] += parse_integer(count).value_or(0);
    }
  }
  for (Node& node : nodes) {
    if (node.trouble || !node.gpus) continue;
    const std::int64_t in_use = taken[node.site.name];
    if (in_use + node.site.slots.value_or(1) <= *node.gpus) continue;
    node.trouble = fmt::format("has {} of its {} GPUs free", *node.gpus - in_use, *node.gpus);
  }
}

fleet::HostPool Cluster::pool_of(const std::vector<Node>& nodes) const {
  fleet::HostPool pool{.source =
                           options_.pods ? "the selection of pods" : "the selection of nodes"};
  for (const Node& node : nodes) {
    pool.hosts.push_back(node.host());
    if (!node.site.path.empty() || node.site.fast_domain) pool.sites.push_back(node.site);
  }
  return pool;
}

fleet::HostPool Cluster::all_hosts(const std::optional<os::Path>& file) const {
  fleet::HostPool pool = pool_of(selected(file.has_value()));
  if (!file) return pool;
  const Hosts known = std::exchange(pool.hosts, {});
  TextSource source = formats::open_document(*file);
  for (formats::ListedHost& listed : formats::read_listed_hosts(source)) {
    Host& host = listed.host;
    const auto node = std::ranges::find(known, host.name, &Host::name);
    if (node == known.end()) {
      throw bad_input({*file, listed.line}, fmt::format("{} is not in {}", host.name, pool.source),
                      suggest(host.name, names_of(known)));
    }
    if (!listed.slots_given) host.slots = node->slots;
    if (!host.zone) host.zone = node->zone;
    pool.hosts.push_back(host);
  }
  pool.source = *file;
  return pool;
}

fleet::HostPool Cluster::usable_hosts(const std::optional<os::Path>& file) const {
  if (file) return all_hosts(file);
  std::vector<Node> found = selected(false);
  mark_busy(found, false);
  std::vector<std::string> troubles;
  std::erase_if(found, [&](const Node& node) {
    if (node.trouble) troubles.push_back(node.site.name + " " + *node.trouble);
    return node.trouble.has_value();
  });
  if (found.empty()) {
    throw could_not_run(
        "no node can take a pod: " + list_briefly(troubles),
        "choose other nodes with --selector; a --pod-template can tolerate a taint");
  }
  fleet::HostPool pool = pool_of(found);
  if (!troubles.empty()) pool.warnings.push_back("nodes are left out: " + list_briefly(troubles));
  return pool;
}

Hosts Cluster::free_hosts() const {
  std::vector<Node> found = selected(false);
  mark_busy(found, true);
  std::erase_if(found, [](const Node& node) { return node.trouble.has_value(); });
  return pool_of(found).hosts;
}

}  // namespace shakedown::kubernetes
