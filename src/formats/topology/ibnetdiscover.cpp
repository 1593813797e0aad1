#include "formats/topology/ibnetdiscover.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts_file.h"
#include "formats/tool_lines.h"

namespace shakedown::formats {
namespace {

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

std::optional<std::string> IbSubnet::Node::host() const {
  // An adapter that no host has named gives its maker's words instead.
  const std::vector<std::string_view> words = split_words(description);
  if (is_switch || words.empty() || words.size() > 2 || !can_name_a_host(std::string(words[0]))) {
    return std::nullopt;
  }
  return std::string(words[0]);
}

bool claims_ibnetdiscover(std::string_view head) {
  return mentions(head, R"((?:Switch|Ca)\s+\d+\s+"[SH]-[[:xdigit:]]{16}")");
}

IbSubnet read_ibnetdiscover(TextSource& source) {
  static const RE2 opening(R"re((?:Switch|Ca|Rt)\s+\d+\s+"([SHR]-\w+)"\s+#\s+"(.*)")re",
                           RE2::Latin1);
  static const RE2 cable(
      R"re(\[(\d{1,4})\]\S*(?: \d+\])?\S*\s+"([SHR]-\w+)"\[(\d{1,4})\].*?#.*?"(.*)" lid \d+ (\d{1,2}x\S+))re",
      RE2::Latin1);
  IbSubnet subnet;
  const auto note = [&](const std::string& id, const std::string& description) -> IbSubnet::Node& {
    IbSubnet::Node& node = subnet.nodes[id];
    node.description = printable(description);
    node.is_switch = id[0] != 'H';
    return node;
  };
  IbSubnet::End own;
  std::size_t listed_twice = 0;
  ToolLines lines(source);
  while (const std::optional<ToolLine> line = lines.next()) {
    IbSubnet::End far;
    std::string description;
    std::string rate;
    if (RE2::PartialMatch(line->whole, opening, &own.first, &description)) {
      note(own.first, description).line = line->number;
    } else if (!own.first.empty() && RE2::PartialMatch(line->whole, cable, &own.second, &far.first,
                                                       &far.second, &description, &rate)) {
      note(far.first, description);
      const auto [link, is_new] = subnet.links.emplace(std::minmax(own, far), printable(rate));
      // A line that was cut may end inside its speed.
      if (is_new && line->unfinished) subnet.links.erase(link);
      if (!is_new) ++listed_twice;
    }
  }
  subnet.is_complete =
      listed_twice > 0 && listed_twice >= subnet.links.size() && !source.gzip_was_cut_off();
  return subnet;
}

Format ibnetdiscover_format() {
  return {"ibnetdiscover", claims_ibnetdiscover, inspect_ibnetdiscover, Format::Role::tool};
}

}  // namespace shakedown::formats
