#include <algorithm>

#include "core/text.h"
#include "fleet/kubernetes/kubectl.h"
#include "fleet/kubernetes/pod.h"
#include "os/files.h"
#include "records/digest.h"

namespace shakedown::kubernetes {
namespace {

constexpr int idle_limit_s = 300;
constexpr std::size_t longest_dns_label = 63;
// As /proc/PID/comm has it.
constexpr std::size_t longest_process_name = 15;

// $1 is the limit in seconds, and $2 our program's name. The clock is the pod's own, so neither an
// outage of the API server nor expired credentials can end a job.
constexpr const char* idle_script = R"(trap 'exit 0' TERM INT; idle=0
while [ "$idle" -lt "$1" ]; do
  sleep 5 & wait "$!"; idle=$((idle + 5))
  for file in /proc/[0-9]*/comm; do
    read -r name <"$file" && case $name in shakedown | "$2") idle=0 ;; esac
  done 2>/dev/null
done)";

void collect_pods(const JsonValue& value, const JsonValue& name_space, JsonValue& pods) {
  if (!value.is_structured()) return;
  const JsonValue& own = member(member(value, "metadata"), "namespace");
  const JsonValue& inner = own.is_null() ? name_space : own;
  if (array_member(member(value, "spec"), "containers").empty()) {
    for (const JsonValue& part : value) collect_pods(part, inner, pods);
    return;
  }
  JsonValue pod = {{"metadata", JsonValue::object()}, {"spec", value["spec"]}};
  for (const char* key : {"labels", "annotations"}) {
    const JsonValue& given = member(member(value, "metadata"), key);
    if (given.is_object()) pod["metadata"][key] = given;
  }
  if (!inner.is_null()) pod["metadata"]["namespace"] = inner;
  pods.push_back(std::move(pod));
}

JsonValue read_pod_template(const std::string& path) {
  // kubectl reads the YAML, here without asking the cluster, so the kind need not be installed.
  const os::Finished call = Kubectl{{"kubectl"}}.attempt(
      {"annotate", "--local", "-f", "-", "-o", "json", "shakedown-"}, read_text(path));
  const std::string advice = "give the manifest of a Pod, or of a Job or the like that holds one";
  if (!call.succeeded()) {
    throw bad_input({path}, "kubectl cannot read it: " + std::string(trim(call.errors)), advice);
  }
  TextSource source = TextSource::from_string(path, call.output);
  JsonValue documents = JsonValue::array();
  for (JsonText text{source}; auto document = text.next();) documents.push_back(document->value);
  if (std::optional<JsonValue> pod = pod_in(documents)) return *pod;
  throw bad_input({path}, "holds no pod with containers", advice);
}

std::string dns_label(const std::string& name) {
  std::string label = replace_all(name, ".", "-");
  if (label.size() <= longest_dns_label) return label;
  const std::string digest = short_digest(name);
  return label.substr(0, longest_dns_label - digest.size()) + digest;
}

// Whatever would tie our pod to the workload that the template came from, or end it while it idles.
void drop_ties(JsonValue& pod) {
  JsonValue& labels = pod["metadata"]["labels"];
  if (labels.is_null()) labels = JsonValue::object();
  for (const char* key :
       {"pod-template-hash", "controller-revision-hash", "controller-uid", "job-name",
        "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"}) {
    labels.erase(key);
  }
  pod["metadata"].erase("namespace");
  for (const char* key : {"nodeName", "subdomain", "activeDeadlineSeconds",
                          "topologySpreadConstraints", "ephemeralContainers"}) {
    pod["spec"].erase(key);
  }
  // A sidecar that never ends would keep the pod from expiring; one among initContainers does not.
  JsonValue main = main_container(pod);
  JsonValue& containers = pod["spec"]["containers"];
  containers.erase(main_container_of(pod));
  for (JsonValue& sidecar : containers) {
    sidecar["restartPolicy"] = "Always";
    pod["spec"]["initContainers"].push_back(sidecar);
  }
  for (const char* key : {"args", "livenessProbe", "readinessProbe", "startupProbe", "lifecycle"})
    main.erase(key);
  containers = JsonValue::array({std::move(main)});
}

// Not nodeName, which would pass the scheduler by, and with it the reasons that it gives.
void pin_to_node(JsonValue& spec, const std::string& node) {
  JsonValue& terms = spec["affinity"]["nodeAffinity"]
                         ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
  if (terms.empty()) terms.push_back(JsonValue::object());
  for (JsonValue& term : terms) {
    term["matchFields"] = JsonValue::array(
        {{{"key", "metadata.name"}, {"operator", "In"}, {"values", JsonValue::array({node})}}});
  }
}

void mount_empty_folder(JsonValue& spec, const std::string& path, const JsonValue& empty_dir) {
  JsonValue& mounts = spec["containers"][0]["volumeMounts"];
  if (std::ranges::any_of(mounts, [&](auto& mount) { return member(mount, "mountPath") == path; }))
    return;
  const std::string name = "shakedown" + replace_all(path, "/", "-");
  mounts.push_back({{"name", name}, {"mountPath", path}});
  spec["volumes"].push_back({{"name", name}, {"emptyDir", empty_dir}});
}

void give_devices(JsonValue& container, const Node& node) {
  for (const auto& [name, quantity] : node.devices) {
    JsonValue& resources = container["resources"];
    resources["limits"][name] = quantity;
    // Huge pages are refused without it.
    if (name.starts_with("hugepages") && !member(resources, "requests").contains("memory") &&
        !resources["limits"].contains("memory")) {
      resources["requests"]["memory"] = "256Mi";
    }
    // RDMA pins its buffers. EFA's hosts raise the limit instead.
    if (contains(name, "rdma") || contains(name, "mlnx")) {
      container["securityContext"]["capabilities"]["add"].push_back("IPC_LOCK");
    }
  }
}

}  // namespace

std::optional<JsonValue> pod_in(const JsonValue& manifest) {
  JsonValue pods = JsonValue::array();
  collect_pods(manifest, nullptr, pods);
  for (const JsonValue& pod : pods) {
    if (gpus_of_pod(pod) > 0) return std::optional<JsonValue>{std::in_place, pod};
  }
  if (pods.empty()) return std::nullopt;
  return std::optional<JsonValue>{std::in_place, pods[0]};
}

JsonValue model_pod(const std::optional<std::string>& manifest_path,
                    const std::optional<std::string>& image) {
  JsonValue pod;
  if (manifest_path) pod = read_pod_template(*manifest_path);
  if (!image) return pod;
  if (!manifest_path) pod["spec"]["containers"][0]["name"] = "job";
  pod["spec"]["containers"][main_container_of(pod)]["image"] = *image;
  return pod;
}

std::string pod_name(const std::string& run, const std::string& node) {
  return dns_label("shakedown-" + run + "-" + node);
}

JsonValue pod_for(const JsonValue& model, const Node& node, const std::string& run) {
  JsonValue pod = model;
  drop_ties(pod);
  pod["apiVersion"] = "v1";
  pod["kind"] = "Pod";
  JsonValue& metadata = pod["metadata"];
  metadata["name"] = pod_name(run, node.site.name);
  metadata["labels"][run_label] = run;
  metadata["annotations"]["karpenter.sh/do-not-disrupt"] = "true";
  JsonValue& spec = pod["spec"];
  // So the job's own messages name nodes too.
  spec["hostname"] = dns_label(node.site.name);
  spec["restartPolicy"] = "Never";
  spec["terminationGracePeriodSeconds"] = 5;
  pin_to_node(spec, node.site.name);
  for (const JsonValue& toleration : node.tolerations) spec["tolerations"].push_back(toleration);
  JsonValue& container = spec["containers"][0];
  container["command"] = {"/bin/sh",
                          "-c",
                          idle_script,
                          "idle",
                          std::to_string(idle_limit_s),
                          os::own_executable().filename().string().substr(0, longest_process_name)};
  give_devices(container, node);
  // A container's own 64 MiB are too few for NCCL and for PyTorch's data loaders.
  if (member(spec, "hostIPC") != true) mount_empty_folder(spec, "/dev/shm", {{"medium", "Memory"}});
  if (member(member(container, "securityContext"), "readOnlyRootFilesystem") == true) {
    mount_empty_folder(spec, "/tmp", JsonValue::object());
  }
  return pod;
}

}  // namespace shakedown::kubernetes
