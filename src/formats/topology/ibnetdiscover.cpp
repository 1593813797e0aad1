
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts_file.h"
#include "formats/tool_lines.h"
#include "formats/topology/topology_file.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// An InfiniBand subnet, as ibnetdiscover lists it.
struct IbSubnet {
  struct Node {
    std::string description;
    bool is_switch = false;
    // Where its own entry starts; 0 if it is only the far end of a link.
    std::size_t line = 0;

    // An adapter's, where it describes itself as "HOST DEVICE".
    std::optional<std::string> host() const {
      // An adapter that no host has named gives its maker's words instead.
      const std::vector<std::string_view> words = split_words(description);
      if (is_switch || words.empty() || words.size() > 2 ||
          !can_name_a_host(std::string(words[0]))) {
        return std::nullopt;
      }
      return std::string(words[0]);
    }
  };
  // A node's id, such as "S-248a070300f0aab0", and one of its ports.
  using End = std::pair<std::string, int>;

  std::map<std::string, Node> nodes;
  // Each cable once, with its width and speed: "4xNDR".
  std::map<std::pair<End, End>, std::string> links;
  // Every link is listed at both of its ends.
  bool is_complete = true;
};

IbSubnet read_ibnetdiscover(TextSource& source) {
  static const Regex opening(R"re((?:Switch|Ca|Rt)\s+\d+\s+"([SHR]-\w+)"\s+#\s+"(.*)")re");
  static const Regex cable(
      R"re(\[(\d{1,4})\]\S*(?: \d+\])?\S*\s+"([SHR]-\w+)"\[(\d{1,4})\].*?#.*?"(.*)" lid \d+ (\d{1,2}x\S+))re");
  IbSubnet subnet;
  const auto note = [&](const std::string& id, const std::string& description) -> IbSubnet::Node& {
    IbSubnet::Node& node = subnet.nodes[id];
    node.description = printable(description);
    node.is_switch = id[0] != 'H';
    return node;
  };
  IbSubnet::End own;
  std::size_t listed_twice = 0;
  read_tool_lines(source, [&](const ToolLine& line) {
    IbSubnet::End far;
    std::string description;
    std::string rate;
    if (RE2::PartialMatch(line.whole, opening, &own.first, &description)) {
      note(own.first, description).line = line.number;
    } else if (!own.first.empty() && RE2::PartialMatch(line.whole, cable, &own.second, &far.first,
                                                       &far.second, &description, &rate)) {
      note(far.first, description);
      const auto [link, is_new] = subnet.links.emplace(std::minmax(own, far), printable(rate));
      // A line that was cut may end inside its speed.
      if (is_new && line.unfinished) subnet.links.erase(link);
      if (!is_new) ++listed_twice;
    }
  });
  subnet.is_complete =
      listed_twice > 0 && listed_twice >= subnet.links.size() && !source.gzip_was_cut_off();
  return subnet;
}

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

struct SlowIbLink {
  std::string from;
  std::string to;
  std::string rate;
  // Of most links between switches, or between a switch and an adapter.
  std::string usual_rate;
};
SHAKEDOWN_FIELDS(SlowIbLink, from, to, rate, usual_rate)

struct IbSummary {
  std::size_t switches = 0;
  std::size_t adapters = 0;
  std::size_t hosts = 0;
  std::size_t links = 0;
  std::map<std::string, std::size_t> links_by_rate;
  std::vector<SlowIbLink> slow_links;
  bool complete = false;
};
SHAKEDOWN_FIELDS(IbSummary, switches, adapters, hosts, links, links_by_rate, slow_links, complete)

// 0 for a speed that is not known.
double gigabits_of_link(const std::string& rate) {
  static const std::map<std::string, double> of_lane = {{"SDR", 2.5},  {"DDR", 5},   {"QDR", 10},
                                                        {"FDR10", 10}, {"FDR", 14},  {"EDR", 25},
                                                        {"HDR", 50},   {"NDR", 100}, {"XDR", 200}};
  const std::size_t x = rate.find('x');
  const auto lane = of_lane.find(rate.substr(x + 1));
  return lane == of_lane.end() ? 0 : parse_finite(rate.substr(0, x)).value_or(0) * lane->second;
}

std::vector<SlowIbLink> slow_links_in(const IbSubnet& subnet) {
  const auto joins_switches = [&](const auto& ends) {
    return subnet.nodes.at(ends.first.first).is_switch &&
           subnet.nodes.at(ends.second.first).is_switch;
  };
  const auto name_of_end = [&](const IbSubnet::End& end) {
    return fmt::format("{} port {}", subnet.nodes.at(end.first).description, end.second);
  };
  std::vector<SlowIbLink> slow;
  for (const bool between_switches : {false, true}) {
    std::map<std::string, int> counts;
    for (const auto& [ends, rate] : subnet.links)
      counts[rate] += joins_switches(ends) == between_switches;
    if (counts.empty()) break;
    const std::string usual = std::ranges::max_element(counts, {}, [](const auto& each) {
                                return std::pair(each.second, gigabits_of_link(each.first));
                              })->first;
    for (const auto& [ends, rate] : subnet.links) {
      const double own = gigabits_of_link(rate);
      if (joins_switches(ends) != between_switches || own == 0 || own >= gigabits_of_link(usual))
        continue;
      slow.push_back({name_of_end(ends.first), name_of_end(ends.second), rate, usual});
    }
  }
  return slow;
}

Inspection inspect_ibnetdiscover(TextSource& text) {
  const IbSubnet subnet = read_ibnetdiscover(text);
  IbSummary summary{.links = subnet.links.size(),
                    .slow_links = slow_links_in(subnet),
                    .complete = subnet.is_complete};
  std::set<std::string> hosts;
  for (const auto& [id, node] : subnet.nodes) {
    ++(node.is_switch ? summary.switches : summary.adapters);
    if (const std::optional<std::string> host = node.host()) hosts.insert(*host);
  }
  summary.hosts = hosts.size();
  for (const auto& [ends, rate] : subnet.links) ++summary.links_by_rate[rate];
  ToolAnswer answer{
      .headline = fmt::format("{} of {} slower than most; {} with {}, and {} {}",
                              summary.slow_links.size(), counted(summary.links, "link"),
                              counted(summary.hosts, "host"), counted(summary.adapters, "adapter"),
                              summary.switches, summary.switches == 1 ? "switch" : "switches")};
  answer.table.header = {"from", "to", "link", "most links"};
  for (const SlowIbLink& link : summary.slow_links) {
    answer.table.rows.push_back({link.from, link.to, link.rate, link.usual_rate});
  }
  if (!summary.slow_links.empty()) {
    answer.notes.emplace_back("Unless they are meant to be slower, have those cables replaced.");
  }
  answer.notes.emplace_back(
      "A link that is down is not listed. Give this file to `shakedown place` or `shakedown "
      "accept` as the topology.");
  return answer.with(summary, summary.complete);
}

}  // namespace

bool claims_ibnetdiscover(std::string_view head) {
  return mentions(head, R"((?:Switch|Ca)\s+\d+\s+"[SH]-[[:xdigit:]]{16}")");
}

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

Format ibnetdiscover_format() {
  return {"ibnetdiscover", claims_ibnetdiscover, inspect_ibnetdiscover, Format::Role::tool};
}

}  // namespace shakedown::formats
