#include "diagnose/host/ranks.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "os/files.h"
#include "os/tcp_counts.h"

namespace shakedown::diagnose {
namespace {

std::string process_file(pid_t pid, const char* name) {
  return os::read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

Environment environment_of_process(pid_t pid) {
  Environment env;
  const std::string text = process_file(pid, "environ");
  for (const std::string_view entry : split(text, '\0')) {
    const std::size_t equals = entry.find('=');
    if (equals != std::string::npos) env.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return env;
}

std::optional<int> rank_by_variables(const RankProcess& process) {
  for (const std::string name :
       {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    // A batch script is task 0 of no step.
    if (name == "SLURM_PROCID" && process.variable("SLURM_STEP_ID").empty()) continue;
    const std::optional<std::int64_t> rank = parse_integer(process.variable(name));
    if (rank && *rank >= 0 && *rank < 1 << 22) return static_cast<int>(*rank);
  }
  return std::nullopt;
}

class ProcessTree {
 public:
  explicit ProcessTree(const std::string& mark) {
    std::vector<pid_t> ids;
    if (mark.empty()) ids = agent::all_process_ids();
    for (const auto& process : mark.empty() ? Marked{} : agent::find_job_processes(mark)) {
      ids.push_back(process.id);
    }
    for (const pid_t id : ids) {
      Node node{{id}};
      const std::vector<std::string> stat = agent::process_stat_fields(id, &node.name);
      if (stat.size() < 2 || stat[0] == "Z" || id == ::getpid()) continue;
      node.parent = static_cast<pid_t>(parse_integer(stat[1]).value_or(0));
      node.process.env = environment_of_process(id);
      node.process.rank = rank_by_variables(node.process);
      nodes_[id] = std::move(node);
    }
    for (const auto& [id, node] : nodes_) {
      if (nodes_.contains(node.parent)) nodes_.at(node.parent).children.push_back(id);
    }
    try {
      for (const os::SocketCounts& socket : os::open_tcp_sockets()) {
        if (!socket.is_listening) connections_.insert(socket.inode);
      }
    } catch (const Error&) {
      return;  // Then the environment alone tells.
    }
  }

  std::vector<RankProcess> ranks() const {
    std::vector<RankProcess> found;
    for (const auto& [id, node] : nodes_) {
      if (!nodes_.contains(node.parent)) gather(node, found);
    }
    // Lightning and multiprocessing.spawn put no rank into the first environment.
    if (found.empty()) {
      for (const auto& [id, node] : nodes_) {
        if (trains_unnumbered(node)) found.push_back(with_helpers(node));
      }
    }
    // Several under one number were spawned by the process that was given it.
    for (RankProcess& process : found) {
      const auto is_twin = [&](const RankProcess& other) {
        return other.pid != process.pid && other.env == process.env;
      };
      if (std::ranges::any_of(found, is_twin)) process.rank.reset();
    }
    return found;
  }

 private:
  using Marked = std::vector<agent::MarkedProcess>;
  struct Node {
    RankProcess process;
    std::string name;
    pid_t parent = 0;
    std::vector<pid_t> children;
  };

  // A forked worker holds its parent's connections too.
  std::size_t own_connections(const Node& node) const {
    const std::set<std::uint32_t> inherited = open_files_of(node.parent).sockets;
    return std::ranges::count_if(open_files_of(node.process.pid).sockets, [&](std::uint32_t inode) {
      return connections_.contains(inode) && !inherited.contains(inode);
    });
  }

  static bool is_launcher(const Node& node) {
    static const RE2 name{
        R"((ba|da|z|k)?sh|env|timeout|time|tee|srun|slurm.*|mpi(run|exec).*|ssh|shakedown|wandb.*)"};
    static const RE2 command{R"((^|[ /])(torchrun|torch\.distributed\.(run|launch)|)"
                             R"(accelerate launch|deepspeed\.launcher\.launch) )"};
    std::string line = process_file(node.process.pid, "cmdline");
    std::ranges::replace(line, '\0', ' ');
    // A script has its own name, and its shell's program.
    const std::string program = os::Path(line.substr(0, line.find(' '))).filename();
    return RE2::FullMatch(node.name, name) || RE2::FullMatch(program, name) ||
           RE2::PartialMatch(line, command);
  }

  bool trains_unnumbered(const Node& node) const {
    return !node.process.env.empty() && own_connections(node) >= 2 && !is_launcher(node) &&
           contains(process_file(node.process.pid, "maps"), "libtorch") &&
           (!nodes_.contains(node.parent) ||
            process_file(node.parent, "cmdline") != process_file(node.process.pid, "cmdline") ||
            node.process.env != nodes_.at(node.parent).process.env);
  }

  void list_below(const Node& node, std::vector<const Node*>& below) const {
    for (const pid_t child : node.children) {
      below.push_back(&nodes_.at(child));
      list_below(nodes_.at(child), below);
    }
  }

  RankProcess with_helpers(const Node& node) const {
    RankProcess process = node.process;
    std::vector<const Node*> below;
    list_below(node, below);
    for (const Node* each : below) {
      const bool is_rank = each->process.variable("LOCAL_RANK") != process.variable("LOCAL_RANK");
      if (!is_rank && !each->name.starts_with("wandb"))
        process.helpers.push_back(each->process.pid);
    }
    return process;
  }

  // The outermost process that has a rank, and leaves the work to no process below it.
  void gather(const Node& node, std::vector<RankProcess>& found) const {
    if (node.process.rank && !is_launcher(node)) {
      std::vector<const Node*> below;
      list_below(node, below);
      const bool is_connected = own_connections(node) > 0;
      const bool hands_on = std::ranges::any_of(below, [&](const Node* each) {
        return (each->process.rank && each->process.rank != node.process.rank) ||
               (!is_connected && !is_launcher(*each) && own_connections(*each) > 1);
      });
      if (!hands_on) return found.push_back(with_helpers(node));
    }
    const auto before = std::ssize(found);
    for (const pid_t child : node.children) gather(nodes_.at(child), found);
    if (!node.process.rank) return;
    // A script that does the work itself, and sleeps in between.
    const auto sleeps = [&](const RankProcess& each) {
      return nodes_.at(each.pid).name == "sleep";
    };
    if (found.begin() + before != found.end() &&
        std::all_of(found.begin() + before, found.end(), sleeps)) {
      found.erase(found.begin() + before, found.end());
      return found.push_back(with_helpers(node));
    }
    // Beside the trainer, a script may have started a monitor.
    const auto is_connected = [&](const RankProcess& each) {
      return own_connections(nodes_.at(each.pid)) > 0;
    };
    if (std::any_of(found.begin() + before, found.end(), is_connected)) {
      const auto is_bystander = [&](const RankProcess& each) {
        return each.rank == node.process.rank && !is_connected(each) &&
               each.variable("TORCHELASTIC_RUN_ID").empty();
      };
      found.erase(std::remove_if(found.begin() + before, found.end(), is_bystander), found.end());
    }
  }

  std::map<pid_t, Node> nodes_;
  std::set<std::uint32_t> connections_;
};

}  // namespace

std::string RankProcess::variable(const std::string& name) const {
  return env.contains(name) ? env.at(name) : "";
}

OpenFiles open_files_of(pid_t pid) {
  OpenFiles files;
  std::error_code gone;
  const std::filesystem::directory_iterator end;
  for (std::filesystem::directory_iterator each{fmt::format("/proc/{}/fd", pid), gone};
       !gone && each != end; each.increment(gone)) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(each->path(), closed);
    if (target.starts_with("socket:[")) {
      const std::string inode = target.substr(8, target.size() - 9);
      files.sockets.insert(static_cast<std::uint32_t>(parse_integer(inode).value_or(0)));
    }
    files.has_gpu = files.has_gpu || target.starts_with("/dev/nvidia") || target == "/dev/kfd";
  }
  return files;
}

std::vector<RankProcess> find_ranks(const std::string& mark) { return ProcessTree{mark}.ranks(); }

}  // namespace shakedown::diagnose
