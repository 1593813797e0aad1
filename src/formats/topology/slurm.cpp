#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/topology/topology_file.h"

namespace shakedown::formats {
namespace {

constexpr const char* slurm_line_form =
    "write `SwitchName=s0 Nodes=n[1-4]`, `SwitchName=top Switches=s[0-1]` or "
    "`BlockName=b1 Nodes=n[1-4]`";
constexpr std::size_t deepest_switch_tree = 32;

// Values by the key in lower case.
using SlurmKeys = std::map<std::string, std::string>;

// A switch or a block.
struct SlurmGroup {
  std::string name;
  std::size_t line = 0;
  std::vector<std::string> hosts;
  std::vector<std::string> switches;
  // Indexes, in the order of the file.
  std::vector<std::size_t> parents;
};
using SlurmGroups = std::vector<SlurmGroup>;

SlurmKeys slurm_keys(std::string_view line) {
  static const std::vector<std::string> known = {
      "switchname", "switches",   "nodes",      "linkspeed", "level",
      "blockname",  "blocksizes", "blockindex", "blocksize", "aggregatedblock"};
  std::string text;
  for (const std::string_view word : split_words(line)) {
    const bool joins = text.ends_with('=') || text.ends_with(',') || word.starts_with('=');
    const bool is_key = word.find('=') != std::string_view::npos && !word.starts_with('=');
    text += (joins && !is_key ? "" : " ") + replace_all(word, "\"", "");
  }
  SlurmKeys keys;
  for (const std::string_view word : split_words(text)) {
    const std::size_t equals = word.find('=');
    const std::string key = to_lower(word.substr(0, equals));
    if (key == "include") {
      throw bad_input({}, "Include is not followed",
                      "give the output of `scontrol show topology` instead");
    }
    if (equals == std::string_view::npos || std::ranges::find(known, key) == known.end()) {
      throw bad_input({}, in_quotes(word) + " is no setting of a switch or block", slurm_line_form);
    }
    const std::string_view value = word.substr(equals + 1);
    if (!keys.emplace(key, value == "(null)" ? "" : value).second) {
      throw bad_input({}, in_quotes(word.substr(0, equals)) + " is given twice",
                      "join the two lists with a comma, or start a new line");
    }
  }
  return keys;
}

std::vector<std::int64_t> parse_block_sizes(std::string_view list) {
  std::vector<std::int64_t> sizes;
  for (const std::string_view text : split(list, ',')) {
    const auto size = parse_integer(text);
    if (!size || *size < 1) {
      throw bad_input({}, in_quotes(text) + " is no block size", "write `BlockSizes=18,72`");
    }
    sizes.push_back(*size);
  }
  return sizes;
}

struct SlurmLines {
  void add(SlurmKeys keys, std::size_t line, TopologyFile& file) {
    // scontrol also lists runs of blocks, whose hosts it has named already.
    if (keys.empty() || keys.contains("aggregatedblock")) return;
    const bool is_switch = keys.contains("switchname");
    const TopologyFormat format =
        is_switch ? TopologyFormat::slurm_tree : TopologyFormat::slurm_block;
    if (keys.contains("blocksizes")) file.block_sizes = parse_block_sizes(keys["blocksizes"]);
    const std::string name = keys[is_switch ? "switchname" : "blockname"];
    if (name.empty()) {
      if (keys.contains("blocksizes")) return;
      throw bad_input({}, "the line names no switch or block", slurm_line_form);
    }
    if (!groups.empty() && format != file.format) {
      throw bad_input({}, "the file mixes switches and blocks", "keep each in a file of its own");
    }
    file.format = format;
    const auto [first, is_new] = index.emplace(name, groups.size());
    if (!is_new) {
      throw bad_input(
          {},
          fmt::format("duplicate {} {}: it is already on line {}", is_switch ? "switch" : "block",
                      in_quotes(name), groups[first->second].line),
          "define each name once");
    }
    SlurmGroup& group = groups.emplace_back(SlurmGroup{name, line});
    if (is_switch) group.switches = expand_host_list(keys["switches"]);
    if (group.switches.empty()) group.hosts = expand_host_list(keys["nodes"]);
    names += group.switches.size() + group.hosts.size();
    if (names > most_hosts_in_a_list) {
      throw bad_input({}, fmt::format("the file names more than {} hosts", most_hosts_in_a_list),
                      "check its ranges");
    }
  }

  SlurmGroups groups;
  std::unordered_map<std::string, std::size_t> index;
  std::size_t names = 0;
};

void link_switches(SlurmLines& lines, const std::string& file) {
  for (std::size_t parent = 0; parent < lines.groups.size(); ++parent) {
    for (const std::string& name : lines.groups[parent].switches) {
      const auto child = lines.index.find(name);
      if (child == lines.index.end()) {
        throw bad_input({file, lines.groups[parent].line},
                        "switch " + in_quotes(name) + " is not defined",
                        "add a SwitchName line for it, or take it off this one");
      }
      lines.groups[child->second].parents.push_back(parent);
    }
  }
}

// Peels the tree from its roots; what cannot be peeled lies on or under a cycle.
void refuse_switch_cycle(const SlurmLines& lines, const std::string& file) {
  const SlurmGroups& groups = lines.groups;
  std::vector<std::size_t> parents_left(groups.size());
  std::vector<std::size_t> peeled;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    parents_left[i] = groups[i].parents.size();
    if (parents_left[i] == 0) peeled.push_back(i);
  }
  for (std::size_t next = 0; next < peeled.size(); ++next) {
    for (const std::string& name : groups[peeled[next]].switches) {
      const std::size_t child = lines.index.at(name);
      if (--parents_left[child] == 0) peeled.push_back(child);
    }
  }
  if (peeled.size() == groups.size()) return;
  const auto is_left = [&](std::size_t i) { return parents_left[i] > 0; };
  const auto above = [&](std::size_t i) {
    return *std::ranges::find_if(groups[i].parents, is_left);
  };
  std::size_t at = 0;
  while (!is_left(at)) ++at;
  for (std::vector<bool> seen(groups.size()); !seen[at]; at = above(at)) seen[at] = true;
  std::vector<std::string> cycle = {groups[at].name};
  for (std::size_t i = above(at); i != at; i = above(i)) cycle.push_back(groups[i].name);
  throw bad_input({file, groups[at].line}, "the switches form a cycle: " + list_briefly(cycle),
                  "take one of them off the Switches= of the switch that belongs below it");
}

std::vector<std::string> path_down_to(const SlurmGroups& groups, const SlurmGroup& leaf,
                                      const std::string& file) {
  if (leaf.name == "no-topology") return {};
  std::vector<std::string> path = {leaf.name};
  for (const SlurmGroup* at = &leaf; !at->parents.empty();) {
    at = &groups[at->parents.front()];
    path.insert(path.begin(), at->name);
    if (path.size() > deepest_switch_tree) {
      throw bad_input({file, leaf.line},
                      fmt::format("the tree is more than {} switches deep", deepest_switch_tree),
                      "check the Switches= lists above this switch");
    }
  }
  return path;
}

void mention_slurm_hosts(const SlurmGroups& groups, TopologyFile& file) {
  std::unordered_map<std::string_view, std::size_t> mention_of;
  for (const SlurmGroup& group : groups) {
    if (group.hosts.empty()) continue;
    HostMention mention{.line = group.line};
    mention.host.path = path_down_to(groups, group, file.name);
    if (file.format == TopologyFormat::slurm_block) mention.host.fast_domain = group.name;
    std::vector<std::string> shared;
    for (const std::string& name : group.hosts) {
      mention.host.name = name;
      const auto [first, is_new] = mention_of.emplace(name, file.mentions.size());
      if (is_new || file.mentions[first->second].line == group.line) {
        file.mentions.push_back(mention);
        continue;
      }
      shared.push_back(name);
      if (file.mentions[first->second].host.path.empty()) file.mentions[first->second] = mention;
    }
    if (shared.empty()) continue;
    file.warnings.push_back(fmt::format(
        "{}: {} under two leaves, {} and an earlier one; the first known place counts: {}",
        to_string({file.name, group.line}), shared.size() == 1 ? "a host is" : "hosts are",
        in_quotes(group.name), list_briefly(shared)));
  }
}

}  // namespace

void read_slurm_topology(TextSource& source, TopologyFile& file) {
  file.format = TopologyFormat::slurm_block;
  SlurmLines lines;
  while (auto line = source.next_line()) {
    const Location start = source.where();
    std::string text;
    for (; line; line = source.next_line()) {
      const std::string part = without_comment(*line);
      const bool goes_on = trim(part).ends_with('\\');
      text += goes_on ? part.substr(0, part.rfind('\\')) : part;
      if (!goes_on) break;
    }
    located(start, [&] { lines.add(slurm_keys(text), start.line, file); });
  }
  link_switches(lines, file.name);
  refuse_switch_cycle(lines, file.name);
  mention_slurm_hosts(lines.groups, file);
}

}  // namespace shakedown::formats
