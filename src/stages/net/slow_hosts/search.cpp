#include "stages/net/slow_hosts/search.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "stages/net/slow_hosts/peer_set.h"

namespace shakedown::net {
namespace {

constexpr int most_search_rounds = 24;
// TCP's headers take about 5% of a link.
constexpr double least_share_of_expected_rate = 0.85;

int rounds_in(const std::vector<PairTest>& done) { return done.empty() ? 0 : done.back().round; }

using MemberPairs = std::vector<std::pair<std::size_t, std::size_t>>;
// Round by round: neighbours, and then hosts far apart. Three or four hosts meet in every pair.
std::vector<MemberPairs> screening_rounds(std::size_t hosts) {
  if (hosts < 2) return {};
  if (hosts == 2) return {{{0, 1}}, {{0, 1}}};
  if (hosts == 3) return {{{0, 1}}, {{0, 2}}, {{1, 2}}};
  if (hosts == 4) return {{{0, 1}, {2, 3}}, {{0, 2}, {1, 3}}, {{0, 3}, {1, 2}}};
  const std::size_t half = hosts / 2;
  const std::size_t first = hosts % 2;
  // A stride spreads one switch's hosts over many others, so a slow uplink is told from theirs.
  std::size_t stride = half * 5 / 13 + 1;
  while (std::gcd(stride, half) != 1) ++stride;
  std::vector<MemberPairs> rounds(2);
  for (std::size_t i = 0; i < half; ++i) {
    rounds[0].emplace_back(2 * i, 2 * i + 1);
    rounds[1].emplace_back(first + i, first + half + i * stride % half);
  }
  return rounds;
}

void plan_screening(const PeerSet& peers, std::size_t rounds_done, RoundPlan& round) {
  const std::vector<MemberPairs> rounds = screening_rounds(peers.members.size());
  if (rounds_done >= rounds.size()) return;
  for (const auto& [from, to] : rounds[rounds_done]) {
    round.add(pair_purpose::screen, *peers.members[from].host, *peers.members[to].host);
  }
}

// The fastest other zone of the same machines.
const PeerSet* like_hosts_elsewhere(const std::vector<PeerSet>& sets, const PeerSet& own) {
  const PeerSet* best = nullptr;
  for (const PeerSet& set : sets) {
    if (&set == &own || set.norm.typical <= failed_test_rate ||
        set.members[0].host->machine_type != own.members[0].host->machine_type) {
      continue;
    }
    if (best == nullptr || set.norm.typical > best->norm.typical) best = &set;
  }
  return best;
}

void leave_undecided(PeerSet& peers, const std::string& why) {
  for (PeerSet::Member& member : peers.members)
    member.speed = {.name = member.host->name, .why = why};
}

// Screening loads the whole network, so a shortfall counts only if pairs show it on their own too.
std::optional<bool> is_below_expected(PeerSet& peers, const std::optional<Bandwidth>& expected,
                                      RoundPlan& round) {
  if (!expected || peers.norm.typical <= failed_test_rate) return std::nullopt;
  std::vector<double> rates = peers.control_rates;
  rates.push_back(peers.norm.typical);
  if (std::ranges::max(rates) >= least_share_of_expected_rate * expected->bits_per_s) return false;
  if (peers.controls.size() >= 2) return true;
  peers.plan_control(round);
  return std::nullopt;
}

PeerGroup examine_peer_set(const SearchedFleet& fleet, const std::vector<PeerSet>& sets,
                           PeerSet& peers, RoundPlan& round) {
  const SearchedHost& first = *peers.members[0].host;
  const std::size_t size = peers.members.size();
  const bool has_rate = peers.norm.typical > failed_test_rate;
  PeerGroup group{first.zone, first.machine_type, static_cast<int>(size)};
  if (has_rate) group.typical_bits_per_s = peers.norm.typical;
  if (size > 2 && has_rate) {
    group.slow_below_bits_per_s = peers.norm.threshold();
    examine_suspects(peers, round);
    examine_shared_uplinks(peers, round);
    examine_links(peers, round);
  }
  group.below_expected = is_below_expected(peers, fleet.expected_rate, round);
  const PeerSet* others = like_hosts_elsewhere(sets, peers);
  if (size == 2 && others != nullptr) {
    examine_twins(peers, *others, round);
  } else if (size <= 2) {
    leave_undecided(peers, "too few hosts share its zone and type");
  } else if (!has_rate) {
    leave_undecided(peers, "no test in its zone succeeded");
  }
  return group;
}

}  // namespace

std::vector<PairTest> next_search_round(const SearchedFleet& fleet,
                                        const std::vector<PairTest>& done) {
  if (rounds_in(done) >= most_search_rounds) return {};
  RoundPlan round(rounds_in(done) + 1);
  std::vector<PeerSet> sets = peer_sets_of(fleet, done);
  for (const PeerSet& peers : sets) {
    plan_screening(peers, static_cast<std::size_t>(rounds_in(done)), round);
  }
  if (!round.tests.empty()) return round.tests;
  for (PeerSet& peers : sets) examine_peer_set(fleet, sets, peers, round);
  return round.tests;
}

SlowHostSearch conclude_search(const SearchedFleet& fleet, const std::vector<PairTest>& done) {
  SlowHostSearch search{.rounds = rounds_in(done), .tests = done};
  if (fleet.expected_rate) search.expected_bits_per_s = fleet.expected_rate->bits_per_s;
  RoundPlan never_run(0);
  std::vector<PeerSet> sets = peer_sets_of(fleet, done);
  search.hosts.resize(fleet.hosts.size());
  for (PeerSet& peers : sets) {
    search.groups.push_back(examine_peer_set(fleet, sets, peers, never_run));
    std::ranges::copy(peers.slow_links, std::back_inserter(search.slow_links));
    std::ranges::copy(peers.slow_uplinks, std::back_inserter(search.slow_uplinks));
    for (const PeerSet::Member& member : peers.members) {
      search.hosts[static_cast<std::size_t>(member.host - fleet.hosts.data())] = member.speed;
    }
  }
  for (HostSpeed& host : search.hosts) {
    if (host.state == host_speed::slow) search.slow_hosts.push_back(host.name);
    if (host.state == host_speed::undecided && !host.why) {
      host.why = "it was slow, but the search ended before it could confirm that";
    }
  }
  return search;
}

}  // namespace shakedown::net
