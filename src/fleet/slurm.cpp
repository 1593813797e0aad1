#include "fleet/slurm.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/json.h"
#include "core/text.h"
#include "fleet/fleet.h"
#include "options/command.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::fleet {
namespace {

constexpr std::string_view slurm_component_word = "{slurm_component}";

// srun reads these as options. They shape the user's tasks, and would give the agent one task's
// share of its node, or put labels on its output.
constexpr std::string_view task_shape_variables =
    "SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER SLURM_CPUS_PER SRUN_CPUS_PER SLURM_MEM_PER "
    "SLURM_GPUS_HET SLURM_GPUS_PACK "
    "SLURM_GPUS_PER SLURM_TRES_ SLURM_GPU_BIND SLURM_CPU_BIND SLURM_MEM_BIND SLURM_HINT "
    "SLURM_DISTRIBUTION SLURM_HOSTFILE SLURM_ARBITRARY SLURM_EXACT SLURM_EXCLUSIVE SLURM_LABELIO "
    "SLURM_UNBUFFEREDIO SLURM_STD SRUN_INPUT SRUN_OUTPUT SRUN_ERROR";

// Left in place, the agent's own step would tell every rank that it is task 0 of 1, and would
// confine a job's own srun or mpirun to one node.
constexpr std::string_view forget_own_step =
    "unset SLURM_NTASKS SLURM_NPROCS SLURM_NNODES SLURM_JOB_NUM_NODES "
    "SLURM_PROCID SLURM_LOCALID "
    "SLURM_NODEID SLURM_STEPID SLURM_STEP_ID SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK "
    "SLURM_DISTRIBUTION SLURM_CPU_BIND SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_LIST "
    "SLURM_CPU_BIND_VERBOSE SLURM_MPI_TYPE SLURM_WHOLE; export SLURM_OVERLAP=1 "
    "SLURM_TASKS_PER_NODE=\"$SLURM_JOB_CPUS_PER_NODE\"; ";

// Where Slurm does not manage a node's GPUs, they are all the job's.
std::map<std::string, int> count_gpus_without_gres() {
  Hosts hosts;
  for (std::string& name : slurm_nodes_without_gres()) hosts.push_back({.name = std::move(name)});
  if (hosts.empty()) return {};
  Fleet fleet{slurm_launcher({}), hosts, {.keep_going = true}};
  constexpr Seconds limit{60};
  std::map<std::string, RequestId> requests;
  for (const Host& host : hosts) {
    requests[host.name] = fleet.ask(host.name, "run_tool",
                                    {{"program", "nvidia-smi"},
                                     {"spec", os::ProcessSpec{.argv = {"nvidia-smi", "-L"}}},
                                     {"limit_s", limit.count()}});
  }
  const os::Deadline deadline{2 * limit};
  std::map<std::string, int> gpus;
  int most = 0;
  for (const auto& [host, request] : requests) {
    try {
      const std::string text = fleet.await(request, deadline).value("text", "");
      gpus[host] = static_cast<int>(std::ranges::count_if(
          split(text, '\n'), [](std::string_view line) { return line.starts_with("GPU "); }));
      most = std::max(most, gpus[host]);
    } catch (const Error&) {
      // Its fault shows when it is used. Until then it must not make the placements look unequal.
      continue;
    }
  }
  for (const Host& host : hosts) gpus.try_emplace(host.name, most);
  return gpus;
}

std::vector<std::string> words_for_component(std::size_t index, bool asks_for_gpus) {
  const std::vector<SlurmComponent>& components = slurm_components();
  std::vector<std::string> words;
  if (components.size() > 1) words.push_back(fmt::format("--het-group={}", index));
  if (asks_for_gpus && index < components.size() && components[index].gpus > 0) {
    words.push_back(fmt::format("--gres=gpu:{}", components[index].gpus));
  }
  return words;
}

std::vector<std::string> without_task_shape() {
  const std::vector<std::string_view> prefixes = split_words(task_shape_variables);
  std::vector<std::string> words;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name{split(*entry, '=').front()};
    const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
    if (name != "SLURM_GPUS" && std::ranges::none_of(prefixes, starts_name)) continue;
    if (words.empty()) words.emplace_back("env");
    words.insert(words.end(), {"-u", name});
  }
  return words;
}

}  // namespace

bool inside_slurm_allocation() {
  return os::environment_value("SLURM_JOB_ID") || os::environment_value("SLURM_JOBID");
}

void require_slurm_allocation() {
  if (inside_slurm_allocation()) return;
  throw could_not_run(
      "the launcher \"slurm\" works only inside an allocation",
      "run this under `salloc --no-kill --exclusive -N HOSTS`, or in an sbatch script");
}

Hosts slurm_allocation_hosts() {
  Hosts hosts;
  for (const SlurmComponent& component : slurm_components()) {
    for (const std::string& name : component.nodes) {
      int gpus = component.gpus;
      if (gpus == 0) {
        static const std::map<std::string, int> found = count_gpus_without_gres();
        if (found.contains(name)) gpus = found.at(name);
      }
      hosts.push_back({.name = name, .slots = std::max(gpus, 1)});
    }
  }
  return hosts;
}

Launcher slurm_launcher(const std::vector<std::string>& arguments) {
  std::vector<std::string> words = without_task_shape();
  words.insert(words.end(), {"srun", "--nodelist={host}", "--nodes=1", "--ntasks=1", "--overlap",
                             "--whole", "--mem=0", "--cpu-bind=none", "--mpi=none", "--export=ALL",
                             "--job-name=shakedown"});
  const auto has_argument = [&](std::string_view start) {
    return std::ranges::any_of(arguments,
                               [&](const auto& word) { return word.starts_with(start); });
  };
  const bool is_heterogeneous = slurm_components().size() > 1;
  const std::vector<std::string> component = is_heterogeneous
                                                 ? std::vector{std::string(slurm_component_word)}
                                                 : words_for_component(0, !has_argument("--gpus"));
  words.insert(words.end(), component.begin(), component.end());
  // The user's arguments come last, since srun keeps the last value of an option.
  words.insert(words.end(), arguments.begin(), arguments.end());
  return {.prefix = words,
          .prelude = std::string(forget_own_step),
          .most_starting_at_once = 64,
          .needs_allocation = !has_argument("--jobid"),
          .takes_agent_along = true};
}

Seconds slurm_prolog_limit(const Launcher& launcher) {
  // Its health checks may take minutes.
  constexpr Seconds limit{900};
  const bool is_ours = std::ranges::count(launcher.prefix, "--job-name=shakedown") > 0;
  return is_ours && slurm_has_prolog() ? limit : Seconds{0};
}

bool srun_tired_of_waiting(std::string_view complaints) {
  return contains(complaints, "srun: error: Task launch") && contains(complaints, "timed out");
}

void choose_slurm_component(std::vector<std::string>& words, const std::string& host) {
  const auto word = std::ranges::find(words, slurm_component_word);
  if (word == words.end()) return;
  const std::vector<SlurmComponent>& components = slurm_components();
  const auto its = std::ranges::find_if(components, [&](const SlurmComponent& each) {
    return std::ranges::count(each.nodes, host) > 0;
  });
  const bool has_gpus =
      std::any_of(word, words.end(), [](auto& w) { return w.starts_with("--gpus"); });
  const std::vector<std::string> chosen = words_for_component(
      its == components.end() ? 0 : static_cast<std::size_t>(its - components.begin()), !has_gpus);
  words.insert(words.erase(word), chosen.begin(), chosen.end());
}

Command slurm_hosts_command() {
  return {.name = "slurm-hosts",
          .summary = "Print the Slurm allocation as a hosts file",
          .example = "slurm-hosts",
          .pass_through =
              [](const Arguments&) {
                require_slurm_allocation();
                std::signal(SIGPIPE, SIG_IGN);
                for (const Host& host : slurm_allocation_hosts()) {
                  os::write_all(STDOUT_FILENO, fmt::format("{} slots={}\n", host.name, host.slots));
                }
                return 0;
              },
          .internal = true};
}

}  // namespace shakedown::fleet
