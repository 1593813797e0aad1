#include "fleet/slurm.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::fleet {
namespace {

// srun reads these as options. They shape the user's tasks, and would give the agent one task's
// share of its node, or put labels on its output.
constexpr std::string_view task_shape_variables =
    "SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER SLURM_CPUS_PER SRUN_CPUS_PER SLURM_MEM_PER "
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

// Under salloc, or with --gpus-per-task, no variable says how many GPUs the job holds on a node.
std::optional<int> gpus_by_scontrol() {
  const std::optional<std::string> job = os::environment_value("SLURM_JOB_ID");
  if (!job || !os::find_program("scontrol")) return std::nullopt;
  const os::Finished shown =
      os::run({.argv = {"scontrol", "--details", "show", "job", *job}}, Seconds{20});
  static const RE2 node_line{R"(^\s*Nodes=\S+ CPU_IDs=.* GRES=(\S+))"};
  static const RE2 gpu_count{R"(\bgpu(?::[^:(,]+)?:(\d+)\(IDX)"};
  std::optional<int> fewest;
  for (const std::string_view line : split(shown.output, '\n')) {
    re2::StringPiece resources;
    if (!RE2::PartialMatch(line, node_line, &resources)) continue;
    int gpus = 0;
    for (int count = 0; RE2::FindAndConsume(&resources, gpu_count, &count);) gpus += count;
    if (gpus > 0) fewest = std::min(gpus, fewest.value_or(gpus));
  }
  return fewest;
}

// The variables hold "8", "h100:8" or "h100:4,a100:4".
int slurm_gpus_per_host() {
  static const std::optional<int> held = gpus_by_scontrol();
  if (held) return *held;
  for (const char* variable : {"SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE"}) {
    const std::optional<std::string> value = os::environment_value(variable);
    if (!value) continue;
    std::int64_t gpus = 0;
    for (const std::string_view kind : split(*value, ',')) {
      const std::optional<std::int64_t> count = parse_integer(split(kind, ':').back());
      if (!count || *count < 0 || *count > 4096) {
        throw bad_input({variable}, in_quotes(*value) + " is not a count of GPUs",
                        "correct it, or unset it");
      }
      gpus += *count;
    }
    return static_cast<int>(gpus);
  }
  return 0;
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
  for (const char* variable : {"SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
    const std::optional<std::string> list = os::environment_value(variable);
    if (!list || !hosts.empty()) continue;
    const int slots = std::max(slurm_gpus_per_host(), 1);
    for (std::string& name : located({variable}, [&] { return expand_host_list(*list); })) {
      hosts.push_back({.name = std::move(name), .slots = slots});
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
  const int gpus = slurm_gpus_per_host();
  if (gpus > 0 && !has_argument("--gpus")) words.push_back(fmt::format("--gres=gpu:{}", gpus));
  // The user's arguments come last, since srun keeps the last value of an option.
  words.insert(words.end(), arguments.begin(), arguments.end());
  return {.prefix = words,
          .prelude = std::string(forget_own_step),
          .most_starting_at_once = 64,
          .needs_allocation = !has_argument("--jobid"),
          .takes_agent_along = true};
}

}  // namespace shakedown::fleet
