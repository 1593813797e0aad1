#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "diagnose/clues.h"

namespace shakedown::diagnose {
namespace {

// With its rank, where the host has just one.
Culprit accuse_host(const Lineup& lineup, const HostView& host, Fault kind, std::string evidence) {
  Culprit culprit{host.name, std::nullopt, kind, std::move(evidence)};
  const std::vector<RankView>& ranks = lineup.scene.ranks;
  if (std::ranges::count(ranks, host.name, &RankView::host) == 1) {
    culprit.rank = std::ranges::find(ranks, host.name, &RankView::host)->rank;
  } else if (host.is_silent && lineup.unseen.size() == 1) {
    culprit.rank = lineup.unseen[0];
  }
  return culprit;
}

// By host, the others with which its packets are lost.
std::map<std::string, std::set<std::string>> broken_links(const Lineup& lineup) {
  std::map<std::string, std::set<std::string>> broken;
  for (const RankView& rank : lineup.scene.ranks) {
    for (const Link& link : rank.links) {
      if (!link.is_unanswered || !rank.host) continue;
      const std::string peer = lineup.host_at(link.address);
      broken[*rank.host].insert(peer);
      broken[peer].insert(*rank.host);
    }
  }
  return broken;
}

}  // namespace

Clue clue_in_links(const Lineup& lineup) {
  Clue clue;
  for (const HostView& host : lineup.scene.hosts) {
    if (!host.gpu_fault.empty()) {
      clue.culprits.push_back(accuse_host(
          lineup, host, Fault::gpu, host.name + " has lost a GPU: " + in_quotes(host.gpu_fault)));
    } else if (!host.dead_interface.empty()) {
      clue.culprits.push_back(accuse_host(
          lineup, host, Fault::link,
          fmt::format("the job's interface {} on {} is down", host.dead_interface, host.name)));
    }
  }
  if (clue.culprits.size() > 1 && 2 * clue.culprits.size() > lineup.scene.hosts.size()) {
    return {.remark = "most hosts have one fault: " + clue.culprits[0].evidence};
  }
  const auto broken = broken_links(lineup);
  if (clue || broken.empty()) return clue;
  std::size_t ends = 0;
  std::vector<std::string> names;
  for (const auto& [host, peers] : broken) {
    ends += peers.size();
    names.push_back(host);
  }
  for (const HostView& host : lineup.scene.hosts) {
    // It is one end of every broken link. A single link has two such ends.
    const auto peers = broken.find(host.name);
    if (peers == broken.end() || 2 * peers->second.size() != ends) continue;
    if (peers->second.size() == 1 && !host.is_silent) continue;
    return {{accuse_host(
        lineup, host, Fault::link,
        fmt::format("{} is cut off: no packet gets through between it and {}", host.name,
                    list_briefly({peers->second.begin(), peers->second.end()})))}};
  }
  return {.remark = fmt::format("packets are lost between {}, and nothing shows at which end",
                                list_briefly(names))};
}

Clue clue_in_silence(const Lineup& lineup) {
  const Scene& scene = lineup.scene;
  const auto waits = [&](const RankView& rank) { return lineup.waits(rank); };
  if (lineup.unseen.empty() || !std::ranges::all_of(scene.ranks, waits)) return {};
  if (scene.is_roll_call && lineup.unseen.size() == 1 && scene.ranks.size() > 1) {
    const auto waits_with_the_first = [&](const RankView& rank) {
      return rank.groups.at(0).open && rank.groups[0].open == scene.ranks[0].groups.at(0).open;
    };
    if (std::ranges::all_of(scene.ranks, waits_with_the_first)) {
      return {{accuse({.rank = lineup.unseen[0]}, Fault::never_arrived,
                      "alone reported no timeout, so it never arrived")}};
    }
  }
  std::set<std::string> peers;
  for (const RankView& rank : scene.ranks) {
    for (const Link& link : rank.links) peers.insert(link.address);
  }
  // That we cannot reach a host is no evidence, unless the job is connected to it and waits.
  std::vector<const HostView*> silent;
  for (const HostView& host : scene.hosts) {
    const bool is_peer = std::ranges::any_of(
        host.addresses, [&](const std::string& address) { return peers.contains(address); });
    if (host.is_silent && is_peer) silent.push_back(&host);
  }
  std::map<std::optional<std::string>, std::size_t> ranks_on;
  std::size_t most_on_a_host = 0;
  for (const RankView& rank : scene.ranks)
    most_on_a_host = std::max(most_on_a_host, ++ranks_on[rank.host]);
  if (silent.size() == 1 && lineup.unseen.size() <= most_on_a_host) {
    return {{accuse_host(lineup, *silent[0], Fault::frozen,
                         silent[0]->name + " does not answer, and has the only ranks that are "
                                           "not seen to wait")}};
  }
  return {.remark = fmt::format("nothing was seen of rank {}, which may be what they wait for",
                                ranges_of(lineup.unseen))};
}

}  // namespace shakedown::diagnose
