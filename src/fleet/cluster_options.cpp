#include "fleet/cluster_options.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "fleet/slurm.h"
#include "formats/hosts_file.h"
#include "os/files.h"

namespace shakedown::fleet {
namespace {

std::vector<std::string> read_wrap(const OptionValue& value) {
  const bool is_list = !value.is_flag() && value.json().is_array();
  std::vector<std::string> wrap = is_list ? value.texts() : value.parsed(shell_words);
  make_launcher({"local"}, {}, wrap);
  return wrap;
}

}  // namespace

SettingList settings_of(LauncherOptions& o) {
  return {
      {"launcher", as_words("NAME", o.launcher),
       "ssh, slurm, lab, local, or a command with {host} (default: the lab or the allocation that "
       "you are in, else ssh)"},
      {"launcher_args", as_words("WORDS", o.launcher_args),
       "For the launcher, as in --launcher-args='-F ssh_config'"},
      {"wrap", as_read("WORDS", o.wrap, read_wrap),
       "Run everything on a host inside this, as in --wrap='apptainer exec --nv job.sif'"}};
}

Launcher launcher_of(const LauncherOptions& options) {
  return located(options.launcher_where, [&] {
    return make_launcher(options.launcher, options.launcher_args, options.wrap);
  });
}

std::vector<Option> with_cluster_options(const std::vector<Option>& options) {
  std::vector<Option> all = flags_of<LauncherOptions>();
  all.insert(all.begin(),
             Option{"--hosts", "FILE",
                    "Hosts in rank order; by default all of the lab or the Slurm allocation"});
  all.insert(all.end(), options.begin(), options.end());
  return all;
}

Hosts hosts_from(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.has("--hosts")
                                              ? arguments.find("--hosts")
                                              : os::environment_value("SHAKEDOWN_LAB_HOSTS");
  Hosts hosts = path ? formats::read_hosts_file(*path) : slurm_allocation_hosts();
  if (!hosts.empty()) return hosts;
  throw bad_input({}, "no hosts were named",
                  "give --hosts FILE, with one host a line, or run inside a Slurm allocation");
}

bool has_launcher_flags(const Arguments& arguments) {
  return std::ranges::any_of(flags_of<LauncherOptions>(),
                             [&](const Option& flag) { return arguments.has(flag.name); });
}

Launcher launcher_from(const Arguments& arguments) {
  LauncherOptions options;
  read_flags(settings_of(options), arguments);
  return launcher_of(options);
}

Fleet start_fleet(const Arguments& arguments, const Hosts& hosts) {
  return {launcher_from(arguments), hosts};
}

}  // namespace shakedown::fleet
