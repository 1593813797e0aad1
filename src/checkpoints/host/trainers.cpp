#include <re2/re2.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "checkpoints/host/tasks.h"
#include "core/json.h"
#include "core/text.h"
#include "os/descendants.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

struct Relative {
  pid_t id = 0;
  bool handles_signal = false;
  // The program, and the script or module that it runs, a line each.
  std::string command;
};
using Family = std::multimap<pid_t, Relative>;

Family family_by_parent(int signal) {
  static const RE2 fields{R"((?s)\nPPid:\s*(\d+).*\nSigCgt:\s*([0-9a-f]+))"};
  Family family;
  for (const pid_t id : os::descendants()) {
    const os::Path folder = "/proc/" + std::to_string(id);
    pid_t parent = 0;
    std::uint64_t handled = 0;
    const std::string status = os::read_file(folder / "status").value_or("");
    if (!RE2::PartialMatch(status, fields, &parent, RE2::Hex(&handled))) continue;
    Relative relative{id, ((handled >> (signal - 1)) & 1U) != 0, ""};
    const std::string line = os::read_file(folder / "cmdline").value_or("");
    int words = 0;
    for (const std::string_view word : split(line, '\0')) {
      if (word.starts_with('-') || ++words > 2) continue;
      relative.command += os::Path(word).filename().string() + "\n";
    }
    family.emplace(parent, relative);
  }
  return family;
}

std::vector<pid_t> trainers_below(pid_t parent, const Family& family, int signal) {
  static const RE2 forwarder{R"(^(mpirun|mpiexec|orterun|prterun|srun)[.\n])"};
  static const RE2 launcher{R"((?m)^(torchrun|ft_launcher|deepspeed|accelerate|shakedown|)"
                            R"(torch\.distributed\.(run|launch)|deepspeed\.launcher\.\w+)$)"};
  static const RE2 wrapper{R"(^((ba|da|z|k)?sh|timeout|uv|conda|tini|apptainer|singularity)\n)"};
  std::vector<pid_t> found;
  const auto [first, last] = family.equal_range(parent);
  for (auto child = first; child != last; ++child) {
    const Relative& each = child->second;
    const bool forwards = RE2::PartialMatch(each.command, forwarder);
    // These two they pass on to the ranks of every host. Any other ends the job.
    const bool takes =
        each.handles_signal && (forwards ? signal == SIGUSR1 || signal == SIGUSR2
                                         : !RE2::PartialMatch(each.command, launcher));
    std::vector<pid_t> below;
    if (!takes || RE2::PartialMatch(each.command, wrapper)) {
      below = trainers_below(each.id, family, signal);
    }
    if (takes && below.empty()) below = {each.id};
    found.insert(found.end(), below.begin(), below.end());
  }
  return found;
}

}  // namespace

Json signal_trainers(const Json& arguments) {
  const int signal = arguments.at("signal");
  const std::vector<pid_t> trainers = trainers_below(::getpid(), family_by_parent(signal), signal);
  for (const pid_t id : trainers) ::kill(id, signal);
  return trainers.size();
}

}  // namespace shakedown::checkpoints
