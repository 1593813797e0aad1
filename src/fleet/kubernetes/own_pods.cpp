#include "fleet/kubernetes/own_pods.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "core/text.h"
#include "fleet/kubernetes/pod.h"
#include "os/progress.h"
#include "os/random_token.h"
#include "records/digest.h"

namespace shakedown::kubernetes {
namespace {

constexpr std::size_t run_name_digits = 8;
// A node that is down never confirms.
constexpr Seconds removal_patience{15};

// Its input ends when this process does, however that comes about. It looks again, since a
// `kubectl create` of ours may still be under way.
constexpr const char* janitor_script = R"(exec >/dev/null 2>&1; read -r _; "$@"
for _ in 1 2 3 4 5 6 7 8; do sleep 2; left=$("$@" -o name) && [ -z "$left" ] && exit; done
"$@" --force --grace-period=0)";

std::string name_for_run(const std::optional<std::string>& name) {
  // A Job's next pod must find what the last one left: its janitor died with it.
  const std::optional<std::string> known = name ? name : os::environment_value(job_uid_variable);
  return known ? short_digest(*known).substr(0, run_name_digits)
               : os::random_token(run_name_digits);
}

// Deleting the Job that we run in then deletes our pods. An owner must be of their namespace.
void add_owner(JsonValue& pod, const Kubectl& kubectl) {
  const auto name = os::environment_value(job_name_variable);
  const auto uid = os::environment_value(job_uid_variable);
  const auto own_namespace =
      os::read_file("/var/run/secrets/kubernetes.io/serviceaccount/namespace");
  const bool is_here = kubectl.words.size() == 1 ||
                       kubectl.words == std::vector<std::string>{
                                            "kubectl", "--namespace=" + own_namespace.value_or("")};
  if (!name || !uid || !is_here) return;
  pod["metadata"]["ownerReferences"].push_back(
      {{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"name", *name}, {"uid", *uid}});
}

}  // namespace

OwnPods::OwnPods(const Cluster& cluster, const std::optional<std::string>& name)
    : cluster_(cluster), is_named_(name.has_value()), run_(name_for_run(name)) {}

void OwnPods::prepare() {
  const Kubectl& kubectl = cluster_.kubectl();
  kubectl.require_permission("delete", "pods");
  // All that is left of a run whose machine died.
  kubectl.attempt({"delete", "pods", "--selector=" + run_label,
                   "--field-selector=status.phase=Succeeded", "--wait=false"});
  if (is_named_) return;
  if (os::environment_value(job_uid_variable)) remove_all();
  std::vector<std::string> words = {"/bin/sh", "-c", janitor_script, "janitor"};
  std::ranges::move(kubectl.line({"delete", "pods", "--selector=" + selector(), "--wait=false"}),
                    std::back_inserter(words));
  janitor_.emplace(os::ProcessSpec{.argv = words});
}

std::map<std::string, PodFault> OwnPods::create(const std::vector<std::string>& hosts) const {
  const std::vector<Node> nodes = cluster_.nodes();
  std::map<std::string, PodFault> faults;
  JsonValue list = {{"apiVersion", "v1"}, {"kind", "List"}};
  for (const std::string& host : hosts) {
    const auto node = std::ranges::find(nodes, host, &Node::name);
    if (cluster_.model().is_null()) {
      faults[host] = {"has no pod", "give --image or --pod-template"};
    } else if (node == nodes.end()) {
      faults[host] = {"is no longer among the selected nodes", "see `kubectl get nodes`"};
    } else if (const std::optional<std::string>& trouble = node->trouble) {
      faults[host] = {*trouble + ", so it takes no pod",
                      "mend that, or leave the node out; a --pod-template can tolerate a taint",
                      !node->is_ready};
    } else {
      list["items"].push_back(pod_for(cluster_.model(), *node, run_));
      add_owner(list["items"].back(), cluster_.kubectl());
    }
  }
  if (!list.contains("items")) return faults;
  os::progress::note("starting a pod on " + counted(list["items"].size(), "node"));
  const os::Finished call =
      cluster_.kubectl().attempt({"create", "-f", "-", "-o", "name", "--validate=false"},
                                 list.dump(-1, ' ', false, JsonValue::error_handler_t::replace));
  for (const std::string& host : hosts) {
    const std::string name = pod_name(run_, host);
    if (call.succeeded() || faults.contains(host) || contains(call.output, "/" + name + "\n"))
      continue;
    const Error error = kubectl_failure("be given a pod", call, name);
    faults[host] = {error.what(), error.next_step};
  }
  return faults;
}

void OwnPods::remove(const std::vector<std::string>& hosts) const {
  std::vector<std::string> words = {"delete", "pods", "--ignore-not-found", "--wait=false"};
  for (const std::string& host : hosts) words.push_back(pod_name(run_, host));
  cluster_.kubectl().run("delete a pod", words);
}

bool OwnPods::remove_all() const {
  std::vector<std::string> words = {"delete", "pods", "--selector=" + selector(), "--wait=false"};
  try {
    cluster_.kubectl().run("delete the pods", words);
    for (const os::Deadline patience{removal_patience}; !patience.passed();) {
      if (cluster_.pods_labelled(selector()).empty()) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds{300});
    }
    words.insert(words.end(), {"--force", "--grace-period=0"});
    cluster_.kubectl().run("delete the pods", words);
  } catch (const Error& error) {
    os::progress::warn(
        fmt::format("{}; they expire by themselves, and `kubectl delete pods -l {}` removes them",
                    error.what(), selector()));
  }
  return false;
}

}  // namespace shakedown::kubernetes
