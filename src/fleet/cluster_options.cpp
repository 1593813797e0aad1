#include "fleet/cluster_options.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "fleet/kubernetes/cluster.h"

namespace shakedown::fleet {
namespace {

std::vector<std::string> read_wrap(const OptionValue& value) {
  const bool is_list = !value.is_flag() && value.json().is_array();
  std::vector<std::string> wrap = is_list ? value.texts() : value.parsed(shell_words);
  make_launcher({"local"}, {}, wrap);
  return wrap;
}

Launcher kubernetes_launcher(const LauncherOptions& options) {
  const kubernetes::Options& given = options.kubernetes;
  if (!options.launcher.empty() && options.launcher != std::vector<std::string>{"kubernetes"}) {
    throw bad_input({},
                    "a selector, an image, a pod template, pods and a namespace are only for the "
                    "launcher \"kubernetes\"",
                    "name that launcher, or leave them out");
  }
  const bool makes_pods = given.image || given.pod_template;
  if (makes_pods == given.pods.has_value()) {
    throw bad_input({},
                    makes_pods ? "existing pods are used as they are, with no image or template"
                               : "Kubernetes needs an image to make the pods from",
                    "give --image or --pod-template, or else --pods with the labels of pods that "
                    "run; in a recipe, these are keys of [cluster]");
  }
  Launcher launcher = make_launcher({"local"}, {}, options.wrap);
  launcher.pods = kubernetes::shared_pods(given, options.launcher_args);
  const std::vector<std::string>& kubectl = launcher.pods->cluster().kubectl().words;
  // The prefix is not used, but without one the hosts would pass for this machine.
  launcher.prefix = {kubectl.front()};
  launcher.kubectl_args.assign(kubectl.begin() + 1, kubectl.end());
  launcher.pod_labels = given.pods;
  launcher.most_starting_at_once = 32;
  return launcher;
}

}  // namespace

SettingList settings_of(LauncherOptions& o) {
  return {
      {"launcher", as_words("NAME", o.launcher),
       "ssh, slurm, kubernetes, lab, local, or a command with {host} (default: the lab or the "
       "allocation that you are in, else ssh)"},
      {"launcher_args", as_words("WORDS", o.launcher_args),
       "For the launcher, as in --launcher-args='-F ssh_config'"},
      {"wrap", as_read("WORDS", o.wrap, read_wrap),
       "Run everything on a host inside this, as in --wrap='apptainer exec --nv job.sif'"},
      {"selector", as_text("LABELS", o.kubernetes.selector),
       "Kubernetes: the nodes, as in pool=h100 (default: those with GPUs)"},
      {"image", as_text("NAME", o.kubernetes.image), "Kubernetes: the image of each node's pod"},
      {"pod_template", as_path("FILE", o.kubernetes.pod_template),
       "Kubernetes: model the pods on the one in this manifest"},
      {"pods", as_text("LABELS", o.kubernetes.pods),
       "Kubernetes: use these running pods as they are, and make none"},
      {"namespace", as_text("NAME", o.kubernetes.name_space),
       "Kubernetes: where the pods are (default: the template's, else kubectl's)"}};
}

LauncherOptions launcher_options_from(const Arguments& arguments) {
  LauncherOptions options;
  read_flags(settings_of(options), arguments);
  return options;
}

bool is_kubernetes(const LauncherOptions& options) {
  return options.launcher == std::vector<std::string>{"kubernetes"} ||
         options.kubernetes != kubernetes::Options{};
}

std::optional<HostPool> find_host_pool(const LauncherOptions& options,
                                       const std::optional<os::Path>& hosts_file) {
  if (!is_kubernetes(options)) return find_host_pool(hosts_file);
  return launcher_of(options).pods->cluster().usable_hosts(hosts_file);
}

Launcher launcher_of(const LauncherOptions& options) {
  return located(options.launcher_where, [&] {
    if (is_kubernetes(options)) return kubernetes_launcher(options);
    return make_launcher(options.launcher, options.launcher_args, options.wrap);
  });
}

std::vector<SitedHost> sites_of_nodes(const Launcher& launcher) {
  return launcher.pods ? launcher.pods->cluster().all_hosts({}).sites : std::vector<SitedHost>{};
}

std::vector<Option> with_cluster_options(const std::vector<Option>& options) {
  std::vector<Option> all = flags_of<LauncherOptions>();
  all.insert(
      all.begin(),
      Option{"--hosts", "FILE",
             "Hosts in rank order; by default all of the lab, the allocation or the selector"});
  all.insert(all.end(), options.begin(), options.end());
  return all;
}

Hosts hosts_from(const Arguments& arguments) {
  if (const LauncherOptions options = launcher_options_from(arguments); is_kubernetes(options)) {
    return launcher_of(options).pods->cluster().all_hosts(arguments.find("--hosts")).hosts;
  }
  const std::optional<HostPool> pool = find_host_pool(arguments.find("--hosts"));
  if (pool && !pool->hosts.empty()) return pool->hosts;
  throw bad_input({}, "no hosts were named",
                  "give --hosts FILE, with one host a line, or run inside a Slurm allocation");
}

bool has_launcher_flags(const Arguments& arguments) {
  return std::ranges::any_of(flags_of<LauncherOptions>(),
                             [&](const Option& flag) { return arguments.has(flag.name); });
}

Launcher launcher_from(const Arguments& arguments) {
  return launcher_of(launcher_options_from(arguments));
}

Fleet start_fleet(const Arguments& arguments, const Hosts& hosts) {
  return {launcher_from(arguments), hosts};
}

}  // namespace shakedown::fleet
