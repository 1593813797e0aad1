#include "fleet/kubernetes/command.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "fleet/kubernetes/own_pods.h"

namespace shakedown::kubernetes {
namespace {

const std::string results_folder = "/data";

constexpr std::string_view roles_form = R"(apiVersion: v1
kind: ServiceAccount
metadata: {{ name: shakedown, namespace: {namespace} }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ name: shakedown, namespace: {namespace} }}
rules:
  - {{ apiGroups: [""], resources: [pods], verbs: [get, list, create, delete] }}
  - {{ apiGroups: [""], resources: [pods/exec], verbs: [get, create] }}
  - {{ apiGroups: [""], resources: [events], verbs: [list] }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ name: shakedown, namespace: {namespace} }}
roleRef: {{ apiGroup: rbac.authorization.k8s.io, kind: Role, name: shakedown }}
subjects: [{{ kind: ServiceAccount, name: shakedown, namespace: {namespace} }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ name: {cluster_role} }}
rules:
  - {{ apiGroups: [""], resources: [nodes], verbs: [{node_verbs}] }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ name: {cluster_role} }}
roleRef: {{ apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {cluster_role} }}
subjects: [{{ kind: ServiceAccount, name: shakedown, namespace: {namespace} }}]
)";

constexpr std::string_view job_form = R"(---
apiVersion: v1
kind: ConfigMap
metadata: {{ name: {name}, namespace: {namespace} }}
data: {files}
---
apiVersion: batch/v1
kind: Job
metadata: {{ name: {name}, namespace: {namespace} }}
spec:
  # A pod that was evicted or killed is made again. An answer is final.
  podFailurePolicy:
    rules:
      - {{ action: Ignore, onPodConditions: [{{ type: DisruptionTarget }}] }}
      - {{ action: FailJob, onExitCodes: {{ operator: In, values: [1, 2, 3, 4] }} }}
  template:
    metadata:
      annotations: {{ karpenter.sh/do-not-disrupt: "true" }}
    spec:
      serviceAccountName: shakedown
      restartPolicy: Never
      # A container's first process would ignore SIGTERM.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 120
      containers:
        - name: shakedown
          image: {image}
          command: {command}
          workingDir: /etc/shakedown
          env:
            - {{ name: {name_variable}, value: {name} }}
            - name: {uid_variable}
              valueFrom:
                fieldRef: {{ fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']" }}
          volumeMounts:
            - {{ name: files, mountPath: /etc/shakedown }}
            - {{ name: results, mountPath: {results_folder} }}
      volumes:
        - {{ name: files, configMap: {{ name: {name} }} }}
        - {{ name: results, {results_volume} }}
)";

struct PrintedManifest {
  std::string manifest;
};
SHAKEDOWN_FIELDS(PrintedManifest, manifest)

std::string object_name(const Arguments& arguments, const std::string& flag) {
  static const RE2 name{"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?"};
  std::string given = arguments.text(flag);
  if (RE2::FullMatch(given, name)) return given;
  throw bad_input({flag}, in_quotes(given) + " is not a name that Kubernetes takes",
                  "use at most 63 small letters, digits and hyphens");
}

std::vector<std::string> command_in_job(const Arguments& arguments) {
  std::vector<std::string> words = arguments.command;
  if (os::Path(words.front()).filename() != "shakedown") words.insert(words.begin(), "shakedown");
  const auto own_end = std::ranges::find(words, "--");
  for (auto word = words.begin(); word != own_end; ++word) {
    const bool is_apart = *word == "--out" && word + 1 != own_end;
    if (!is_apart && !word->starts_with("--out=")) continue;
    if ((is_apart ? word[1] : word->substr(6)).starts_with(results_folder + "/")) continue;
    throw bad_input({"--out"}, "only " + results_folder + " can be written to in the Job",
                    "give the command --out " + results_folder + "/run1");
  }
  // The Job's next pod must go on where the last one stopped.
  if (words.size() > 1 && words[1] == "pilot" && std::ranges::count(words, "--resume") == 0)
    words.emplace_back("--resume");
  // Kubernetes expands $(NAME) in a command, and takes $$ for $.
  for (std::string& word : words) word = replace_all(word, "$", "$$");
  return words;
}

std::string job_manifest(const Arguments& arguments) {
  if (!arguments.has("--image")) {
    throw bad_input({"--image"}, "the Job needs an image with shakedown and kubectl on its PATH",
                    "name one with --image");
  }
  Json files = Json::object();
  for (const std::string& path : arguments.all("--file")) {
    files[os::Path(path).filename().string()] = read_text(path);
  }
  const std::string volume = arguments.has("--claim")
                                 ? fmt::format("persistentVolumeClaim: {{ claimName: {} }}",
                                               to_text(object_name(arguments, "--claim")))
                                 : "emptyDir: {}";
  return fmt::format(
      fmt::runtime(job_form), fmt::arg("name", to_text(object_name(arguments, "--name"))),
      fmt::arg("namespace", to_text(object_name(arguments, "--namespace"))),
      fmt::arg("files", to_text(files)), fmt::arg("image", to_text(arguments.text("--image"))),
      fmt::arg("command", to_text(command_in_job(arguments))),
      fmt::arg("name_variable", job_name_variable), fmt::arg("uid_variable", job_uid_variable),
      fmt::arg("results_folder", results_folder), fmt::arg("results_volume", volume));
}

Answer<PrintedManifest> answer_kubernetes(const Arguments& arguments) {
  const std::string name_space = object_name(arguments, "--namespace");
  const bool cordons = arguments.has("--cordon-nodes") ||
                       std::ranges::count(arguments.command, "--cordon-nodes") > 0;
  std::string text =
      fmt::format(fmt::runtime(roles_form), fmt::arg("namespace", to_text(name_space)),
                  fmt::arg("cluster_role", "shakedown-" + name_space),
                  fmt::arg("node_verbs", cordons ? "get, list, patch" : "list"));
  std::vector<std::string> warnings;
  if (!arguments.command.empty()) {
    text += job_manifest(arguments);
    if (!arguments.has("--claim")) {
      warnings.emplace_back(
          "without --claim, the records and the report end with the Job's pod, and only its log "
          "remains");
    }
  }
  return {{text}, {Preformatted{text}}, warnings};
}

}  // namespace

Command kubernetes_command() {
  return {
      .name = "kubernetes",
      .summary = "Print the least RBAC, and a Job that runs a command inside the cluster",
      .example =
          "kubernetes --namespace ml --image tools:v1 --claim runs --file pilot.toml -- "
          "pilot pilot.toml --out /data/run1",
      .options = {{"--namespace", "NAME", "Where the Job and its pods run", "default"},
                  {"--image", "NAME", "The Job's image, with shakedown and kubectl on its PATH"},
                  {"--claim", "NAME", "A PersistentVolumeClaim for the records, at /data"},
                  {.name = "--file",
                   .value = "FILE",
                   .help = "A recipe or another file for the Job's working folder",
                   .many = true},
                  {"--name", "NAME", "The Job's name", "shakedown"},
                  {"--cordon-nodes", "", "Also allow the supervisor to cordon nodes"}},
      .answer = answer_kubernetes,
      .takes_command = true,
      .command_is_optional = true};
}

}  // namespace shakedown::kubernetes
