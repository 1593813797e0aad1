#pragma once

#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "fleet/host_pool.h"
#include "fleet/kubernetes/pods.h"
#include "options/setting.h"

namespace shakedown::fleet {

// How the hosts are reached, as make_launcher takes it.
struct LauncherOptions {
  std::vector<std::string> launcher;
  std::vector<std::string> launcher_args;
  std::vector<std::string> wrap;
  kubernetes::Options kubernetes;
  // For the errors that show only when the launcher is made.
  Location launcher_where{"--launcher"};
};

// Flags of every command that reaches hosts, and keys of a recipe's [cluster].
SettingList settings_of(LauncherOptions& options);
LauncherOptions launcher_options_from(const Arguments& arguments);
// By its name, or by an option that only it takes.
bool is_kubernetes(const LauncherOptions& options);
Launcher launcher_of(const LauncherOptions& options);
// The hosts to choose from: on Kubernetes the nodes that can take a pod, and else as without
// options.
std::optional<HostPool> find_host_pool(const LauncherOptions& options,
                                       const std::optional<os::Path>& hosts_file);

// Where Kubernetes says that its nodes sit. Nothing for another launcher.
std::vector<SitedHost> sites_of_nodes(const Launcher& launcher);

// `options` after those that say which hosts to use and how to reach them.
std::vector<Option> with_cluster_options(const std::vector<Option>& options);

Hosts hosts_from(const Arguments& arguments);
bool has_launcher_flags(const Arguments& arguments);
Launcher launcher_from(const Arguments& arguments);
Fleet start_fleet(const Arguments& arguments, const Hosts& hosts);

}  // namespace shakedown::fleet
