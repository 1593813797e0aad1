// Tells a slow link or uplink from a slow host.

#include <algorithm>
#include <map>

#include "stages/net/slow_hosts/peer_set.h"

namespace shakedown::net {
namespace {

using SwitchPath = std::vector<std::string>;

struct ScreenedLink {
  const SearchedHost* from;
  const SearchedHost* to;
  std::optional<SlowPath> slow;
};

std::optional<SlowPath> retest_link(PeerSet& peers, const PeerSet::Screening& screening,
                                    RoundPlan& round) {
  const PeerSet::Member& from = peers.members[screening.from];
  const SearchedHost& to = *peers.members[screening.to].host;
  SpeedCase link{screening.norm, screening.rate, {}, peers.control_rates, true};
  for (const PairTest* test : from.tests) {
    if (test->purpose == pair_purpose::link && test->to == to.name) {
      link.trials.push_back(rate_of(*test));
    }
  }
  const Standing standing = standing_of(link);
  if (standing == Standing::open) {
    const std::size_t trials = link.trials.size();
    if (trials <= link.controls.size()) round.add(pair_purpose::link, *from.host, to);
    if (trials >= link.controls.size()) peers.plan_control(round);
  }
  if (standing != Standing::confirmed) return std::nullopt;
  return SlowPath{{from.host->name, to.name}, std::nullopt, link.best(), link.peers()};
}

bool is_under_switch(const SearchedHost& host, const SwitchPath& node) {
  return host.path.size() >= node.size() && std::equal(node.begin(), node.end(), host.path.begin());
}

bool crosses_uplink(const ScreenedLink& link, const SwitchPath& node) {
  return is_under_switch(*link.from, node) != is_under_switch(*link.to, node);
}

// The switch with the most slow links out of it, among those that have several and no fast one.
std::optional<SwitchPath> worst_uplink(const std::vector<ScreenedLink>& links) {
  std::set<SwitchPath> nodes;
  for (const ScreenedLink& link : links) {
    if (!link.slow) continue;
    for (const SearchedHost* end : {link.from, link.to}) {
      for (SwitchPath node = end->path; !node.empty(); node.pop_back()) nodes.insert(node);
    }
  }
  std::optional<SwitchPath> worst;
  int most = 1;
  for (const SwitchPath& node : nodes) {
    int slow = 0;
    int fast = 0;
    for (const ScreenedLink& link : links) {
      if (crosses_uplink(link, node)) ++(link.slow ? slow : fast);
    }
    if (fast > 0 || slow <= most) continue;
    most = slow;
    worst = node;
  }
  return worst;
}

// Takes the links that cross it out of `links`.
void blame_uplink(PeerSet& peers, const SwitchPath& node, std::vector<ScreenedLink>& links) {
  SlowPath uplink{.switch_name = node.back()};
  for (const ScreenedLink& link : links) {
    if (!link.slow || !crosses_uplink(link, node)) continue;
    uplink.bits_per_s = std::max(uplink.bits_per_s, link.slow->bits_per_s);
    uplink.peers_bits_per_s = link.slow->peers_bits_per_s;
  }
  std::erase_if(links, [&](const ScreenedLink& link) { return crosses_uplink(link, node); });
  for (PeerSet::Member& member : peers.members) {
    if (!is_under_switch(*member.host, node)) continue;
    uplink.hosts.push_back(member.host->name);
    if (member.is(host_speed::sound)) member.speed.state = host_speed::behind_uplink;
  }
  peers.slow_uplinks.push_back(uplink);
}

// Nothing if they have not been tested together.
std::optional<bool> are_fast_together(const PeerSet& peers, const PeerSet::Member& one,
                                      const PeerSet::Member& other) {
  for (const auto& [from, to] : {std::pair{&one, &other}, std::pair{&other, &one}}) {
    for (const PairTest* test : from->tests) {
      if (test->purpose == pair_purpose::uplink && test->to == to->host->name) {
        return rate_of(*test) >= peers.norm.threshold();
      }
    }
  }
  return std::nullopt;
}

}  // namespace

void examine_links(PeerSet& peers, RoundPlan& round) {
  std::vector<ScreenedLink> links;
  for (const PeerSet::Screening& screening : peers.screenings) {
    const PeerSet::Member& from = peers.members[screening.from];
    const PeerSet::Member& to = peers.members[screening.to];
    if (!from.is(host_speed::sound) || !to.is(host_speed::sound)) continue;
    links.push_back({from.host, to.host, std::nullopt});
    if (screening.rate < screening.norm.threshold()) {
      links.back().slow = retest_link(peers, screening, round);
    }
  }
  while (const std::optional<SwitchPath> node = worst_uplink(links)) {
    blame_uplink(peers, *node, links);
  }
  for (const ScreenedLink& link : links) {
    if (link.slow) peers.slow_links.push_back(*link.slow);
  }
}

// Each confirmed suspect meets the next, and then one of each set that has proved fast within.
void examine_shared_uplinks(PeerSet& peers, RoundPlan& round) {
  std::vector<PeerSet::Member*> slow;
  for (PeerSet::Member& member : peers.members) {
    if (member.is(host_speed::slow) || member.is(host_speed::far)) slow.push_back(&member);
  }
  // By suspect: the first of its set.
  std::map<std::size_t, std::size_t> leaders;
  const auto meet = [&](std::size_t one, std::size_t other) {
    const std::optional<bool> fast = are_fast_together(peers, *slow[one], *slow[other]);
    if (!fast) round.add(pair_purpose::uplink, *slow[one]->host, *slow[other]->host);
    if (fast == true) leaders[other] = leaders.emplace(one, one).first->second;
  };
  for (std::size_t i = 1; i < slow.size(); ++i) meet(i - 1, i);
  std::map<std::size_t, SlowPath> uplinks;
  for (const auto& [member, leader] : leaders) uplinks[leader];
  for (std::size_t i = 0; i < slow.size(); ++i) {
    for (const auto& [leader, uplink] : uplinks) {
      if (!leaders.contains(i)) meet(leader, i);
    }
  }
  for (const auto& [member, leader] : leaders) {
    HostSpeed& speed = slow[member]->speed;
    SlowPath& uplink = uplinks[leader];
    speed.state = host_speed::behind_uplink;
    uplink.hosts.push_back(speed.name);
    uplink.bits_per_s = std::max(uplink.bits_per_s, speed.bits_per_s.value_or(0));
    uplink.peers_bits_per_s = speed.peers_bits_per_s.value_or(0);
  }
  for (const auto& [leader, uplink] : uplinks) peers.slow_uplinks.push_back(uplink);
}

}  // namespace shakedown::net
