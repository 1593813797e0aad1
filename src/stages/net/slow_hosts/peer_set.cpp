#include "stages/net/slow_hosts/peer_set.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace shakedown::net {
namespace {

// Below this, a round has too few pairs for a norm of its own.
constexpr std::size_t fewest_hosts_for_round_norms = 8;

void set_screening_norms(PeerSet& peers, const std::vector<int>& rounds) {
  const bool is_pooled = peers.members.size() < fewest_hosts_for_round_norms;
  std::map<int, std::vector<std::size_t>> by_round;
  for (std::size_t i = 0; i < rounds.size(); ++i) by_round[is_pooled ? 0 : rounds[i]].push_back(i);
  for (const auto& [round, places] : by_round) {
    std::vector<double> rates(places.size());
    std::ranges::transform(places, rates.begin(),
                           [&](std::size_t i) { return peers.screenings[i].rate; });
    const RateNorm norm = norm_of(rates, peers.members.size());
    for (const std::size_t i : places) peers.screenings[i].norm = norm;
    if (norm.typical > peers.norm.typical) peers.norm = norm;
  }
}

void take_in_tests(PeerSet& peers, const std::vector<PairTest>& done) {
  std::unordered_map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < peers.members.size(); ++i) places[peers.members[i].host->name] = i;
  std::vector<int> rounds;
  for (const PairTest& test : done) {
    const auto from = places.find(test.from);
    if (from == places.end()) continue;
    peers.members[from->second].tests.push_back(&test);
    if (test.purpose == pair_purpose::control) {
      peers.controls.push_back(&test);
      peers.control_rates.push_back(rate_of(test));
    }
    if (test.purpose != pair_purpose::screen) continue;
    const std::size_t to = places.at(test.to);
    peers.screenings.push_back({from->second, to, rate_of(test)});
    rounds.push_back(test.round);
    for (const std::size_t end : {from->second, to}) {
      peers.members[end].screened = std::max(peers.members[end].screened, rate_of(test));
    }
  }
  set_screening_norms(peers, rounds);
  const double threshold = peers.norm.threshold();
  if (peers.norm.typical <= failed_test_rate) return;
  for (PeerSet::Member& member : peers.members) {
    member.speed.bits_per_s = member.screened;
    member.speed.peers_bits_per_s = peers.norm.typical;
    if (member.screened >= threshold) member.speed.state = host_speed::sound;
  }
}

}  // namespace

double rate_of(const PairTest& test) {
  return std::max(test.bits_per_s.value_or(0), failed_test_rate);
}

bool RoundPlan::add(const std::string& purpose, const SearchedHost& from, const SearchedHost& to) {
  const bool crosses = from.zone != to.zone;
  if (is_busy(from.name) || is_busy(to.name) || (crosses && crosses_zones_)) return false;
  crosses_zones_ |= crosses;
  busy_.insert({from.name, to.name});
  tests.push_back({number_, purpose, from.name, to.name});
  return true;
}

std::vector<double> PeerSet::Member::rates(const std::string& purpose) const {
  std::vector<double> found;
  for (const PairTest* test : tests) {
    if (test->purpose == purpose) found.push_back(rate_of(*test));
  }
  return found;
}

void PeerSet::plan_control(RoundPlan& round) {
  const SearchedHost* first = nullptr;
  // Each control starts further on, so that no one host's bad moment spoils them all.
  for (std::size_t i = 0; i < members.size() && !control_is_planned_; ++i) {
    const Member& member = members[(2 * controls.size() + i) % members.size()];
    if (!member.is(host_speed::sound) || round.is_busy(member.host->name)) continue;
    if (first == nullptr) {
      first = member.host;
    } else {
      control_is_planned_ = round.add(pair_purpose::control, *first, *member.host);
    }
  }
}

std::vector<PeerSet> peer_sets_of(const SearchedFleet& fleet, const std::vector<PairTest>& done) {
  std::vector<PeerSet> sets;
  for (const SearchedHost& host : fleet.hosts) {
    const auto like = std::ranges::find_if(sets, [&](const PeerSet& set) {
      const SearchedHost& first = *set.members.front().host;
      return first.zone == host.zone && first.machine_type == host.machine_type;
    });
    PeerSet& set = like == sets.end() ? sets.emplace_back() : *like;
    set.members.push_back({.host = &host, .speed = {.name = host.name}});
  }
  for (PeerSet& set : sets) {
    const auto path = [](const PeerSet::Member& member) -> auto& { return member.host->path; };
    if (!std::ranges::is_sorted(set.members, {}, path)) {
      std::ranges::stable_sort(set.members, {}, path);
    }
    take_in_tests(set, done);
  }
  return sets;
}

}  // namespace shakedown::net
