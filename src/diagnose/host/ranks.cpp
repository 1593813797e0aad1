#include "diagnose/host/ranks.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "os/files.h"

namespace shakedown::diagnose {
namespace {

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
    for (const os::SocketCounts& socket : sockets_if_countable()) {
      if (!socket.is_listening) connections_.insert(socket.inode);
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

  std::vector<const Node*> nodes_below(const Node& node) const {
    std::vector<const Node*> below;
    for (const pid_t child : node.children) {
      below.push_back(&nodes_.at(child));
      std::ranges::copy(nodes_below(nodes_.at(child)), std::back_inserter(below));
    }
    return below;
  }

  RankProcess with_helpers(const Node& node) const {
    RankProcess process = node.process;
    for (const Node* each : nodes_below(node)) {
      const bool is_rank = each->process.variable("LOCAL_RANK") != process.variable("LOCAL_RANK");
      if (!is_rank && !each->name.starts_with("wandb"))
        process.helpers.push_back(each->process.pid);
    }
    return process;
  }

  // The outermost process that has a rank, and leaves the work to no process below it.
  void gather(const Node& node, std::vector<RankProcess>& found) const {
    if (node.process.rank && !is_launcher(node)) {
      const bool is_connected = own_connections(node) > 0;
      const bool hands_on = std::ranges::any_of(nodes_below(node), [&](const Node* each) {
        return (each->process.rank && each->process.rank != node.process.rank) ||
               (!is_connected && !is_launcher(*each) && own_connections(*each) > 1);
      });
      if (!hands_on) return found.push_back(with_helpers(node));
    }
    std::vector<RankProcess> inner;
    for (const pid_t child : node.children) gather(nodes_.at(child), inner);
    const auto sleeps = [&](const RankProcess& each) {
      return nodes_.at(each.pid).name == "sleep";
    };
    const auto is_connected = [&](const RankProcess& each) {
      return own_connections(nodes_.at(each.pid)) > 0;
    };
    if (node.process.rank && !inner.empty() && std::ranges::all_of(inner, sleeps)) {
      // A script that does the work itself, and sleeps in between.
      inner = {with_helpers(node)};
    } else if (node.process.rank && std::ranges::any_of(inner, is_connected)) {
      // Beside the trainer, a script may have started a monitor.
      std::erase_if(inner, [&](const RankProcess& each) {
        return each.rank == node.process.rank && !is_connected(each) &&
               each.variable("TORCHELASTIC_RUN_ID").empty();
      });
    }
    std::ranges::move(inner, std::back_inserter(found));
  }

  std::map<pid_t, Node> nodes_;
  std::set<std::uint32_t> connections_;
};

}  // namespace

std::string process_file(pid_t pid, const std::string& name) {
  return os::read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::string RankProcess::variable(const std::string& name) const {
  return env.contains(name) ? env.at(name) : "";
}

OpenFiles open_files_of(pid_t pid) {
  OpenFiles files;
  for (const std::string& file : os::paths_matching(fmt::format("/proc/{}/fd/*", pid))) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(file, closed);
    if (target.starts_with("socket:[")) {
      const std::string inode = target.substr(8, target.size() - 9);
      files.sockets.insert(static_cast<std::uint32_t>(parse_integer(inode).value_or(0)));
    }
    files.has_gpu = files.has_gpu || target.starts_with("/dev/nvidia") || target == "/dev/kfd";
  }
  return files;
}

std::vector<os::SocketCounts> sockets_if_countable() try {
  return os::open_tcp_sockets();
} catch (const Error&) {
  return {};
}

std::vector<RankProcess> find_ranks(const std::string& mark) { return ProcessTree{mark}.ranks(); }

}  // namespace shakedown::diagnose
