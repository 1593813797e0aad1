#include "job/srun/own_allocation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>

#include "core/json.h"
#include "core/record_json.h"
#include "core/text.h"
#include "fleet/slurm.h"
#include "os/files.h"

namespace shakedown::job {
namespace {

constexpr const char* srun_folder_variable = "SHAKEDOWN_SRUN";

// The first ones are right for the job's own shell, but not for each task. Beside a host file,
// srun would take the others for the number of lines to read.
constexpr std::string_view variables_not_for_srun =
    "RANK LOCAL_RANK NODE_RANK GROUP_RANK SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE "
    "SLURM_JOB_NUM_NODES SLURM_NNODES";

// As Slurm writes counts: "8(x3),4".
std::string slurm_counts(const std::vector<int>& counts) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, end = 0; first < counts.size(); first = end) {
    while (end < counts.size() && counts[end] == counts[first]) ++end;
    parts.push_back(std::to_string(counts[first]) +
                    (end - first > 1 ? fmt::format("(x{})", end - first) : ""));
  }
  return join(parts, ",");
}

Environment allocation_variables(const Hosts& hosts, const std::string& hostfile) {
  std::map<std::string_view, int> lines;
  for (const std::string_view name : split_words(hostfile)) ++lines[name];
  std::vector<int> tasks;
  for (const Host& host : hosts) tasks.push_back(lines[host.name]);
  const std::string names = join(names_of(hosts), ",");
  const std::string nodes = std::to_string(hosts.size());
  const std::string all_tasks = std::to_string(split_words(hostfile).size());
  Environment env = {{"SLURM_JOB_NODELIST", names},
                     {"SLURM_NODELIST", names},
                     {"SLURM_JOB_NUM_NODES", nodes},
                     {"SLURM_NNODES", nodes},
                     {"SLURM_NTASKS", all_tasks},
                     {"SLURM_NPROCS", all_tasks},
                     {"SLURM_TASKS_PER_NODE", slurm_counts(tasks)}};
  if (std::ranges::count(tasks, tasks.at(0)) == std::ssize(tasks)) {
    env["SLURM_NTASKS_PER_NODE"] = std::to_string(tasks[0]);
  }
  if (const auto cpus = parse_integer(os::environment_value("SLURM_CPUS_ON_NODE").value_or(""))) {
    env["SLURM_JOB_CPUS_PER_NODE"] =
        slurm_counts(std::vector(hosts.size(), static_cast<int>(*cpus)));
  }
  return env;
}

// For BASH_ENV. An alias still counts after a script has changed PATH, as `module load slurm` does,
// and leaves `$!` the id of srun itself. Only a function can stand in for a full path.
std::string srun_alias_script(const os::Path& link, const std::string& real,
                              const std::string& earlier_script) {
  const std::string ours = shell_quote(link.string());
  std::string script = fmt::format("[ ! -r {0} ] || . {0}\n", shell_quote(earlier_script));
  if (shell_quote(real) == real)
    script += fmt::format("function {} {{ {} \"$@\"; }}\n", real, ours);
  return script + "shopt -s expand_aliases\nalias srun=" + shell_quote(ours) + "\n";
}

}  // namespace

Json narrow_allocation(const Json& arguments) {
  if (!fleet::inside_slurm_allocation()) return Json::object();
  const Hosts hosts = arguments.at("hosts");
  const std::string hostfile = arguments.at("hostfile");
  Environment env = allocation_variables(hosts, os::read_file(hostfile).value_or(""));
  const std::optional<os::Path> real = os::find_program("srun");
  if (!real) return env;
  const os::Path folder = os::Path(arguments.at("folder").get<std::string>()) / ".slurm";
  os::make_folders(folder);
  const std::string bash_env = os::environment_value("BASH_ENV").value_or("");
  os::write_file_atomically(folder / "site.json", to_text({{"hosts", hosts},
                                                           {"hostfile", hostfile},
                                                           {"srun", real->string()},
                                                           {"bash_env", bash_env}}));
  os::write_file_atomically(folder / "alias.sh",
                            srun_alias_script(folder / "srun", *real, bash_env));
  // A link works in a folder that is mounted noexec, where a script would not.
  std::filesystem::create_symlink(os::own_executable(), folder / "srun");
  env[srun_folder_variable] = folder;
  env["BASH_ENV"] = folder / "alias.sh";
  env["PATH"] =
      folder.string() + ":" + arguments.value("path", os::environment_value("PATH").value_or(""));
  return env;
}

void run_as_srun(const std::vector<std::string>& arguments) {
  const os::Path folder = os::environment_value(srun_folder_variable).value_or("");
  const Json site = try_json_text(os::read_file(folder / "site.json").value_or(""));
  if (!site.is_object()) {
    throw could_not_run(
        fmt::format("this srun stands in for the real one, but {} is lost", srun_folder_variable),
        "keep the job's environment, or call the real srun by its path");
  }
  const std::string our_hostfile = site.at("hostfile");
  std::optional<PlacedSrun> placed;
  if (os::environment_value("SLURM_HOSTFILE").value_or(our_hostfile) == our_hostfile) {
    placed = place_srun(arguments, {.placement = site.at("hosts"),
                                    .components = fleet::slurm_component_nodes(),
                                    .job_id = os::environment_value("SLURM_JOB_ID").value_or(""),
                                    .file_stem = folder / fmt::format("tasks-{}-", ::getpid()),
                                    .has_bash = ::access("/bin/bash", X_OK) == 0});
  }
  std::vector<std::string> words = placed ? placed->arguments : arguments;
  if (placed) {
    for (const auto& [path, text] : placed->files) os::write_file_atomically(path, text);
    ::unsetenv("SLURM_HOSTFILE");
  }
  for (const auto name : split_words(variables_not_for_srun)) ::unsetenv(std::string(name).c_str());
  ::unsetenv(srun_folder_variable);
  if (os::environment_value("BASH_ENV") == (folder / "alias.sh").string()) {
    ::setenv("BASH_ENV", site.at("bash_env").get<std::string>().c_str(), 1);
  }
  const std::string path = os::environment_value("PATH").value_or("");
  std::vector<std::string_view> entries = split(path, ':');
  std::erase(entries, folder.native());
  ::setenv("PATH", fmt::format("{}", fmt::join(entries, ":")).c_str(), 1);
  words.insert(words.begin(), site.at("srun"));
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  ::execv(pointers[0], pointers.data());
  throw os::system_error("start " + words[0], "check that Slurm's commands are installed");
}

}  // namespace shakedown::job
