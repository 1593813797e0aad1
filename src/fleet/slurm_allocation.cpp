#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "fleet/slurm.h"
#include "formats/topology/topology_file.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::fleet {
namespace {

// Empty if it fails.
std::string ask_slurm(const std::vector<std::string>& command) {
  if (!os::find_program(command.at(0))) return "";
  const os::Finished asked = os::run({.argv = command}, Seconds{20});
  return asked.succeeded() ? asked.output : "";
}

// Where this is empty, the controller is asked nothing more: each question would wait again.
const std::string& slurm_job_details() {
  static const std::string details = [] {
    const std::optional<std::string> job = os::environment_value("SLURM_JOB_ID");
    return job ? ask_slurm({"scontrol", "--details", "show", "job", *job}) : "";
  }();
  return details;
}

// Under salloc, or with --gpus-per-task, no variable says how many GPUs the job holds on a node.
std::map<std::string, int> gpus_held_by_node() {
  static const RE2 node_line{R"(^\s*Nodes=(\S+) CPU_IDs=.* GRES=(\S+))"};
  static const RE2 gpu_count{R"(\bgpu(?::[^:(,]+)?:(\d+)\(IDX)"};
  std::map<std::string, int> held;
  for (const std::string_view line : split(slurm_job_details(), '\n')) {
    std::string nodes;
    re2::StringPiece resources;
    if (!RE2::PartialMatch(line, node_line, &nodes, &resources)) continue;
    int gpus = 0;
    for (int count = 0; RE2::FindAndConsume(&resources, gpu_count, &count);) gpus += count;
    if (gpus == 0) continue;
    for (const std::string& node : expand_host_list(nodes)) held[node] = gpus;
  }
  return held;
}

// The variables hold "8", "h100:8" or "h100:4,a100:4".
int gpus_by_slurm_variables() {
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

std::vector<std::string> nodes_in_variable(const std::string& variable) {
  const std::optional<std::string> list = os::environment_value(variable);
  if (!list) return {};
  return located({variable}, [&] { return expand_host_list(*list); });
}

std::set<std::string> allocated_slurm_nodes() {
  std::set<std::string> all;
  for (const auto& nodes : slurm_component_nodes()) all.insert(nodes.begin(), nodes.end());
  return all;
}

}  // namespace

std::vector<std::vector<std::string>> slurm_component_nodes() {
  std::vector<std::vector<std::string>> components;
  for (;;) {
    auto nodes =
        nodes_in_variable(fmt::format("SLURM_JOB_NODELIST_HET_GROUP_{}", components.size()));
    if (nodes.empty()) break;
    components.push_back(std::move(nodes));
  }
  for (const char* variable : {"SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
    if (!components.empty()) break;
    if (auto nodes = nodes_in_variable(variable); !nodes.empty()) components = {std::move(nodes)};
  }
  return components;
}

const std::vector<SlurmComponent>& slurm_components() {
  static const std::vector<SlurmComponent> components = [] {
    const std::map<std::string, int> held = gpus_held_by_node();
    std::vector<SlurmComponent> found;
    for (std::vector<std::string>& nodes : slurm_component_nodes()) {
      std::optional<int> fewest;
      for (const std::string& node : nodes) {
        if (held.contains(node)) fewest = std::min(held.at(node), fewest.value_or(held.at(node)));
      }
      found.push_back(
          {std::move(nodes), held.empty() ? gpus_by_slurm_variables() : fewest.value_or(0)});
    }
    return found;
  }();
  return components;
}

std::vector<std::string> slurm_nodes_without_gres() {
  if (slurm_job_details().empty()) return {};
  std::set<std::string> allocated = allocated_slurm_nodes();
  const std::string listed =
      ask_slurm({"sinfo", "--all", "--noheader", "--Node", "--format=%N %G"});
  std::vector<std::string> nodes;
  for (const std::string_view line : split(listed, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 2 || contains(words[1], "gpu")) continue;
    // A node is listed once for each of its partitions.
    if (allocated.erase(std::string(words[0])) > 0) nodes.emplace_back(words[0]);
  }
  return nodes;
}

bool slurm_has_prolog() {
  // Slurm 24.11 numbers them, and earlier ones print "(null)" for none.
  static const RE2 prolog{R"((?m)^Prolog(?:Slurmctld)?(?:\[\d+\])? +=\s[^(\s])"};
  if (os::environment_value("SLURM_JOB_ID") && slurm_job_details().empty()) return false;
  static const bool has = RE2::PartialMatch(ask_slurm({"scontrol", "show", "config"}), prolog);
  return has;
}

std::optional<formats::TopologyFile> slurm_topology() {
  if (slurm_job_details().empty()) return std::nullopt;
  const std::string text = ask_slurm({"scontrol", "show", "topology"});
  if (!contains(text, "SwitchName=") && !contains(text, "BlockName=")) return std::nullopt;
  formats::TopologyFile file{.name = "scontrol show topology"};
  TextSource source = TextSource::from_string(file.name, text);
  formats::read_slurm_topology(source, file);
  const std::set<std::string> allocated = allocated_slurm_nodes();
  std::erase_if(file.mentions,
                [&](const auto& each) { return !allocated.contains(each.host.name); });
  return file.mentions.empty() ? std::nullopt : std::optional(std::move(file));
}

}  // namespace shakedown::fleet
