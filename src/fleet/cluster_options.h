#pragma once

#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "options/setting.h"

namespace shakedown::fleet {

// How the hosts are reached, as make_launcher takes it.
struct LauncherOptions {
  std::vector<std::string> launcher;
  std::vector<std::string> launcher_args;
  std::vector<std::string> wrap;
  // For the errors that show only when the launcher is made.
  Location launcher_where{"--launcher"};
};

// Flags of every command that reaches hosts, and keys of a recipe's [cluster].
SettingList settings_of(LauncherOptions& options);
Launcher launcher_of(const LauncherOptions& options);

// `options` after those that say which hosts to use and how to reach them.
std::vector<Option> with_cluster_options(const std::vector<Option>& options);

Hosts hosts_from(const Arguments& arguments);
bool has_launcher_flags(const Arguments& arguments);
Launcher launcher_from(const Arguments& arguments);
Fleet start_fleet(const Arguments& arguments, const Hosts& hosts);

}  // namespace shakedown::fleet
