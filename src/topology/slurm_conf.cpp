#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "core/text.h"
#include "topology/launch_files.h"

namespace shakedown::topology {
namespace {

using SwitchPath = std::vector<std::string>;
using HostsBySwitch = std::map<SwitchPath, std::vector<std::string>>;

constexpr const char* unplaced_switch = "no-topology";

// Slurm needs each name to be plain, short and unique in the whole file.
class SlurmNames {
 public:
  std::string take(const std::string& wanted) {
    constexpr std::size_t longest = 56;
    std::string plain = wanted.substr(0, longest);
    std::ranges::replace_if(
        plain, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
    std::string name = plain;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", plain, ++repeats_[plain] + 1);
    return name;
  }

 private:
  std::set<std::string> taken_ = {unplaced_switch};
  std::map<std::string, int> repeats_;
};

bool spans_several_zones(const Topology& topology) {
  std::set<std::string> zones;
  for (const SitedHost& host : topology.hosts) {
    if (host.zone) zones.insert(*host.zone);
  }
  return zones.size() > 1;
}

SwitchPath switch_path_of(const SitedHost& host, bool with_zone) {
  SwitchPath path = host.path;
  if (with_zone && host.zone) path.insert(path.begin(), *host.zone);
  return path;
}

std::string slurm_node_list(std::vector<std::string> hosts) {
  std::ranges::sort(hosts, natural_less);
  return join(hosts, ",");
}

struct WrittenSwitch {
  std::string name;
  std::vector<std::string> hosts;
  std::vector<std::string> switches;
};

}  // namespace

std::string slurm_tree_conf(const Topology& topology) {
  const bool with_zone = spans_several_zones(topology);
  // Sorted by path, so a switch comes before those below it. The empty path is the root.
  std::map<SwitchPath, WrittenSwitch> tree;
  for (const SitedHost& host : topology.hosts) {
    SwitchPath path = switch_path_of(host, with_zone);
    tree[path].hosts.push_back(host.name);
    while (!path.empty()) {
      path.pop_back();
      if (!tree.try_emplace(path).second) break;
    }
  }
  SlurmNames names;
  for (auto& [path, node] : tree) {
    if (path.empty()) continue;
    node.name = names.take(path.back());
    tree.at({path.begin(), path.end() - 1}).switches.push_back(node.name);
  }
  std::string text;
  for (auto& [path, node] : tree) {
    // A switch holds either hosts or switches.
    if (!node.hosts.empty()) {
      std::string leaf = path.empty() ? unplaced_switch : node.name;
      if (!path.empty() && !node.switches.empty()) leaf = names.take(node.name + "-hosts");
      text += fmt::format("SwitchName={} Nodes={}\n", leaf, slurm_node_list(node.hosts));
      if (!node.switches.empty()) node.switches.push_back(leaf);
    }
    // A job spans only switches with a common root, so several tops get one.
    if (node.switches.size() < (path.empty() ? 2U : 1U)) continue;
    text += fmt::format("SwitchName={} Switches={}\n",
                        path.empty() ? names.take("root") : node.name, join(node.switches, ","));
  }
  return text;
}

std::string slurm_block_conf(const Topology& topology) {
  const bool with_zone = spans_several_zones(topology);
  // Blocks in the order of the tree, since Slurm joins neighbouring ones first.
  HostsBySwitch blocks;
  std::map<std::string, SwitchPath> place_of_domain;
  std::vector<std::string> unplaced;
  for (const SitedHost& host : topology.hosts) {
    SwitchPath path = switch_path_of(host, with_zone);
    if (host.fast_domain) {
      path.push_back(*host.fast_domain);
      path = place_of_domain.try_emplace(*host.fast_domain, path).first->second;
    }
    (path.empty() ? unplaced : blocks[path]).push_back(host.name);
  }
  std::string text;
  if (!unplaced.empty()) {
    text += "# In no block, as their place is unknown: " + slurm_node_list(unplaced) + "\n";
  }
  SlurmNames names;
  std::size_t smallest = topology.hosts.size();
  for (const auto& [path, hosts] : blocks) {
    text += fmt::format("BlockName={} Nodes={}\n", names.take(path.back()), slurm_node_list(hosts));
    smallest = std::min(smallest, hosts.size());
  }
  // No block may be smaller than the base size.
  if (!blocks.empty()) text += fmt::format("BlockSizes={}\n", smallest);
  return text;
}

}  // namespace shakedown::topology
