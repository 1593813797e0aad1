// An InfiniBand subnet as a tree of hosts.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/topology/ibnetdiscover.h"

namespace shakedown::formats {
namespace {

// By their ids.
using IbSwitches = std::set<std::string>;

class IbTiers {
 public:
  explicit IbTiers(const IbSubnet& subnet) : subnet_(subnet) {
    for (const auto& [ends, rate] : subnet.links) {
      add_link(ends.first.first, ends.second.first);
      add_link(ends.second.first, ends.first.first);
    }
    IbSwitches tier;
    for (const auto& [host, own] : leaves) tier.insert(own.begin(), own.end());
    for (; !tier.empty(); ++tiers_) {
      IbSwitches above;
      for (const std::string& id : tier) tier_of_[id] = tiers_;
      for (const std::string& id : tier) {
        std::ranges::copy_if(neighbours_[id], std::inserter(above, above.end()),
                             [&](const std::string& other) { return !tier_of_.contains(other); });
      }
      tier = std::move(above);
    }
  }

  // Top first. In each tier, the switches that can be reached without going higher are one node.
  std::vector<std::string> path_above(const IbSwitches& own_leaves) {
    std::vector<std::string> path{name_of(own_leaves)};
    IbSwitches reached = own_leaves;
    for (int tier = 1; tier < tiers_; ++tier) {
      for (std::vector open(reached.begin(), reached.end()); !open.empty();) {
        const std::string id = std::move(open.back());
        open.pop_back();
        for (const std::string& other : neighbours_[id]) {
          if (tier_of_[other] <= tier && reached.insert(other).second) open.push_back(other);
        }
      }
      IbSwitches top = reached;
      std::erase_if(top, [&](const std::string& id) { return tier_of_[id] != tier; });
      if (!top.empty()) path.insert(path.begin(), name_of(top));
    }
    return path;
  }

  // By host.
  std::map<std::string, IbSwitches> leaves;
  std::map<std::string, std::size_t> lines;

 private:
  void add_link(const std::string& from, const std::string& to) {
    const IbSubnet::Node& node = subnet_.nodes.at(from);
    if (!subnet_.nodes.at(to).is_switch) return;
    if (node.is_switch) {
      neighbours_[from].insert(to);
      labels_[plain_name_of(from)].insert(from);
    } else if (const std::optional<std::string> host = node.host()) {
      leaves[*host].insert(to);
      lines.emplace(*host, node.line);
    }
    labels_[plain_name_of(to)].insert(to);
  }

  // A managed switch describes itself as "MF0;leaf01:MQM9700/U1".
  std::string plain_name_of(const std::string& id) const {
    std::string name = subnet_.nodes.at(id).description;
    name.erase(0, name.find(';') + 1);
    return name.substr(0, name.find(':'));
  }

  // Switches that nobody has named all have one description, and go by their GUIDs.
  std::string name_of(const IbSwitches& switches) const {
    std::vector<std::string> names;
    for (const std::string& id : switches) {
      const std::string name = plain_name_of(id);
      names.push_back(can_name_a_host(name) && labels_.at(name).size() == 1 ? name : id);
    }
    const std::string first = std::ranges::min(names, natural_less);
    return names.size() == 1 ? first : fmt::format("{}_and_{}_more", first, names.size() - 1);
  }

  const IbSubnet& subnet_;
  std::map<std::string, IbSwitches> neighbours_;
  std::map<std::string, IbSwitches> labels_;
  // A leaf's is 0.
  std::map<std::string, int> tier_of_;
  int tiers_ = 0;
};

}  // namespace

void read_ibnetdiscover_topology(TextSource& source, TopologyFile& file) {
  file.format = TopologyFormat::ibnetdiscover;
  const IbSubnet subnet = read_ibnetdiscover(source);
  if (!subnet.is_complete) {
    throw bad_input({file.name}, "it is cut off: some links are listed at only one of their ends",
                    "save all that `ibnetdiscover` prints");
  }
  IbTiers tiers{subnet};
  if (tiers.leaves.empty()) {
    throw bad_input({file.name}, "no adapter on a switch in it is described as `HOST DEVICE`",
                    "start rdma-ndd on the hosts, or give ibnetdiscover a --node-name-map");
  }
  // On a fabric with rails a host has many leaves. One with a link down still belongs with the
  // hosts that have them all.
  std::map<IbSwitches, int> hosts_with;
  for (const auto& [host, own] : tiers.leaves) ++hosts_with[own];
  std::map<IbSwitches, std::vector<std::string>> paths;
  for (const auto& [own, count] : hosts_with) {
    const IbSwitches* unit = &own;
    for (const auto& [other, hosts] : hosts_with) {
      if (hosts >= hosts_with.at(*unit) && std::ranges::includes(other, own)) unit = &other;
    }
    paths[own] = tiers.path_above(*unit);
  }
  for (const auto& [host, own] : tiers.leaves) {
    file.mentions.push_back(
        {.host = {.name = host, .path = paths[own]}, .line = tiers.lines[host]});
  }
  std::ranges::sort(file.mentions, natural_less,
                    [](const HostMention& each) { return each.host.name; });
}

}  // namespace shakedown::formats
