#include <algorithm>
#include <limits>
#include <tuple>

#include "stages/net/slow_hosts/peer_set.h"

namespace shakedown::net {
namespace {

const std::string unsteady_rates = "it was slow, but the rates were too unsteady to confirm that";

std::vector<std::string> partners_so_far(const PeerSet::Member& suspect) {
  std::vector<std::string> partners;
  for (const PairTest* test : suspect.tests) {
    if (test->purpose == pair_purpose::confirm && std::ranges::count(partners, test->to) == 0) {
      partners.push_back(test->to);
    }
  }
  return partners;
}

// The nearest sound host and then the farthest, in turn: one shares the suspect's switch, and
// the other does not. No partner comes twice in a row.
void plan_trial(PeerSet& peers, std::size_t place, std::size_t trials, RoundPlan& round) {
  const PeerSet::Member& suspect = peers.members[place];
  const SearchedHost* partner = nullptr;
  std::tuple<std::ptrdiff_t, bool, std::ptrdiff_t> least;
  for (std::size_t i = 0; i < peers.members.size(); ++i) {
    const SearchedHost& host = *peers.members[i].host;
    if (!peers.members[i].is(host_speed::sound) || round.is_busy(host.name)) continue;
    if (trials > 0 && suspect.tests.back()->to == host.name) continue;
    const auto distance = static_cast<std::ptrdiff_t>(std::max(i, place) - std::min(i, place));
    const bool wants_near = trials % 2 == 0;
    const std::tuple cost{std::ranges::count(suspect.speed.partners, host.name),
                          (host.path == suspect.host->path) != wants_near,
                          wants_near ? distance : -distance};
    if (partner != nullptr && cost >= least) continue;
    partner = &host;
    least = cost;
  }
  if (partner != nullptr) round.add(pair_purpose::confirm, *suspect.host, *partner);
}

Standing record_standing(PeerSet::Member& member, const SpeedCase& suspect) {
  const Standing standing = standing_of(suspect);
  HostSpeed& speed = member.speed;
  speed.state = host_speed::undecided;
  speed.partners = partners_so_far(member);
  if (!suspect.trials.empty() && suspect.peers() > 0) {
    speed.bits_per_s = suspect.best() > failed_test_rate ? suspect.best() : 0;
    speed.peers_bits_per_s = suspect.peers();
  }
  if (standing == Standing::cleared) speed.state = host_speed::sound;
  if (standing == Standing::confirmed) speed.state = host_speed::slow;
  if (standing == Standing::too_noisy) speed.why = unsteady_rates;
  return standing;
}

double shortest_round_trip_us(const std::vector<const PairTest*>& tests) {
  double shortest = std::numeric_limits<double>::infinity();
  for (const PairTest* test : tests) shortest = std::min(shortest, test->rtt_us.value_or(shortest));
  return shortest;
}

bool may_only_be_far(const PeerSet& peers, const PeerSet::Member& member) {
  constexpr double least_distance_us = 200;
  const double own = shortest_round_trip_us(member.tests);
  return !member.host->zone && own < std::numeric_limits<double>::infinity() &&
         own > 2 * shortest_round_trip_us(peers.controls) + least_distance_us;
}

}  // namespace

void examine_suspects(PeerSet& peers, RoundPlan& round) {
  const std::vector<double>& controls = peers.control_rates;
  for (std::size_t place = 0; place < peers.members.size(); ++place) {
    PeerSet::Member& member = peers.members[place];
    if (member.is(host_speed::sound)) continue;
    const SpeedCase suspect{peers.norm, member.screened, member.rates(pair_purpose::confirm),
                            controls};
    const Standing standing = record_standing(member, suspect);
    if (standing == Standing::confirmed && may_only_be_far(peers, member)) {
      member.speed.state = host_speed::far;
    }
    if (standing != Standing::open) continue;
    const std::size_t trials = suspect.trials.size();
    if (trials <= controls.size()) plan_trial(peers, place, trials, round);
    if (trials >= controls.size()) peers.plan_control(round);
  }
}

// Each twin is the other's control: both cross the same uplink to the same partners.
void examine_twins(PeerSet& twins, const PeerSet& others, RoundPlan& round) {
  PeerSet::Member& first = twins.members[0];
  PeerSet::Member& second = twins.members[1];
  const RateNorm elsewhere{others.norm.typical, twins.norm.margin};
  const std::vector<double> alone = first.rates(pair_purpose::link);
  const double together = std::max(first.screened, alone.empty() ? 0 : alone.front());
  const bool is_sound = together >= elsewhere.threshold();
  for (PeerSet::Member& twin : twins.members) {
    twin.speed.state = is_sound ? host_speed::sound : host_speed::undecided;
    twin.speed.bits_per_s = together > failed_test_rate ? together : 0;
    twin.speed.peers_bits_per_s = elsewhere.typical;
  }
  if (is_sound) return;
  if (alone.empty()) {
    round.add(pair_purpose::link, *first.host, *second.host);
    return;
  }
  const std::vector<double> firsts = first.rates(pair_purpose::confirm);
  const std::vector<double> seconds = second.rates(pair_purpose::confirm);
  const RateNorm norm{.margin = twins.norm.margin};
  const Standing one = record_standing(first, {norm, 0, firsts, seconds});
  const Standing other = record_standing(second, {norm, 0, seconds, firsts});
  if (one == Standing::cleared && other == Standing::cleared) {
    for (PeerSet::Member& twin : twins.members) {
      twin.speed.state = host_speed::undecided;
      twin.speed.why = "the zone's two hosts are slow together, but alike from another zone";
    }
  }
  if (one != Standing::open && other != Standing::open) return;
  std::vector<const SearchedHost*> partners;
  for (const PeerSet::Member& member : others.members) {
    if (member.screened >= others.norm.threshold()) partners.push_back(member.host);
  }
  round.add(pair_purpose::confirm, *(firsts.size() > seconds.size() ? second : first).host,
            *partners.at(seconds.size() % partners.size()));
}

}  // namespace shakedown::net
