#include "fleet/cluster_options.h"

#include "core/text.h"
#include "fleet/slurm.h"
#include "formats/hosts_file.h"
#include "os/files.h"

namespace shakedown::fleet {
namespace {

std::vector<std::string> words_of_option(const Arguments& arguments, const std::string& name) {
  const std::string text = arguments.find(name).value_or("");
  return located({name}, [&] { return shell_words(text); });
}

}  // namespace

std::vector<Option> with_cluster_options(const std::vector<Option>& options) {
  std::vector<Option> all = {
      {"--hosts", "FILE", "Hosts in rank order; by default all of the lab or the Slurm allocation"},
      {"--launcher", "NAME",
       "ssh, slurm, lab, local, or a command with {host} (default: the lab or the allocation that "
       "you are in, else ssh)"},
      {"--launcher-args", "WORDS", "For the launcher, as in --launcher-args='-F ssh_config'"},
      {"--wrap", "WORDS",
       "Run everything on a host inside this, as in --wrap='apptainer exec --nv job.sif'"}};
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

Launcher launcher_from(const Arguments& arguments) {
  return located({"--launcher"}, [&] {
    return make_launcher(words_of_option(arguments, "--launcher"),
                         words_of_option(arguments, "--launcher-args"),
                         words_of_option(arguments, "--wrap"));
  });
}

Fleet start_fleet(const Arguments& arguments, const Hosts& hosts) {
  return {launcher_from(arguments), hosts};
}

}  // namespace shakedown::fleet
