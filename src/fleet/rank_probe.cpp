#include "fleet/rank_probe.h"

#include <algorithm>

#include "core/text.h"

namespace shakedown::fleet {
namespace {

// The innermost launcher counts: srun may start mpirun's daemons, and either may start torchrun.
// Slurm's name for the node may differ from the host's own.
constexpr const char* rank_probe_script =
    "echo shakedown-rank ${RANK:-${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-none}}}} "
    "of ${WORLD_SIZE:-${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-${SLURM_STEP_NUM_TASKS:-0}}}} "
    "on $(uname -n)${SLURMD_NODENAME:+,$SLURMD_NODENAME}";

// Left over from whatever started us, these would pass for the launcher's word.
constexpr std::string_view inherited_rank_variables =
    "RANK WORLD_SIZE OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE PMI_RANK PMI_SIZE SLURM_PROCID "
    "SLURM_STEP_NUM_TASKS SLURMD_NODENAME";

}  // namespace

std::vector<std::string> with_rank_probe(const std::vector<std::string>& launch_line) {
  std::vector<std::string> probe = {"/bin/sh", "-c", rank_probe_script};
  const std::string line = replace_all(join(launch_line, " "), "-", "_");
  const bool is_torchrun = contains(line, "torchrun") || contains(line, "torch.distributed.run");
  if (is_torchrun && !contains(line, "__no_python")) probe.insert(probe.begin(), "--no_python");

  std::vector<std::string> words = {"env"};
  for (const std::string_view name : split_words(inherited_rank_variables)) {
    words.insert(words.end(), {"-u", std::string(name)});
  }
  for (const std::string& word : launch_line) {
    if (word == "COMMAND" && &word == &launch_line.back()) break;
    if (word == "{probe}") {
      words.insert(words.end(), probe.begin(), probe.end());
    } else {
      words.push_back(replace_all(word, "{probe}", shell_line(probe)));
    }
  }
  if (!contains(line, "{probe}")) words.insert(words.end(), probe.begin(), probe.end());
  return words;
}

}  // namespace shakedown::fleet
