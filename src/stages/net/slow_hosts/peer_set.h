#pragma once

#include <cstddef>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "stages/net/slow_hosts/search.h"

namespace shakedown::net {

// What a sound pair reaches. Rates are positive, and are compared by their logarithms.
struct RateNorm {
  double typical = 0;
  // The logarithm of the smallest shortfall that counts.
  double margin = 0;
  // So many tests are behind it that two trials can settle a case.
  bool is_well_known = false;

  double threshold() const;
};

// Of the fastest cluster among `rates`, since a third of the hosts can slow half of the pairs.
RateNorm norm_of(std::vector<double> rates, std::size_t hosts);

// A suspect host or link.
struct SpeedCase {
  RateNorm norm;
  // Its best before the trials.
  double screened = 0;
  // In order: each trial is held against the control of the same number.
  std::vector<double> trials;
  std::vector<double> controls;
  // The controls took another path than the trials, so they only show how steady the network is.
  bool controls_are_unlike = false;

  double best() const;
  double peers() const;
};

enum class Standing { open, cleared, confirmed, too_noisy };

Standing standing_of(const SpeedCase& suspect);

// What a test that failed counts as, so that it has a logarithm.
constexpr double failed_test_rate = 1;
double rate_of(const PairTest& test);

// The tests of the next round.
class RoundPlan {
 public:
  explicit RoundPlan(int number) : number_(number) {}

  bool is_busy(const std::string& host) const { return busy_.contains(host); }
  // False if either host is busy, or if this would be a second test across zones.
  bool add(const std::string& purpose, const SearchedHost& from, const SearchedHost& to);

  std::vector<PairTest> tests;

 private:
  int number_;
  std::set<std::string> busy_;
  bool crosses_zones_ = false;
};

// Hosts of one zone and machine type, and what the tests so far say of them.
struct PeerSet {
  struct Member {
    const SearchedHost* host = nullptr;
    // The tests that it began.
    std::vector<const PairTest*> tests;
    double screened = 0;
    HostSpeed speed;

    bool is(const std::string& state) const { return speed.state == state; }
    std::vector<double> rates(const std::string& purpose) const;
  };
  struct Screening {
    std::size_t from = 0;
    std::size_t to = 0;
    double rate = 0;
    // Of its round, whose pairs all shared the network alike.
    RateNorm norm;
  };

  // Hosts under one switch are adjacent.
  std::vector<Member> members;
  std::vector<Screening> screenings;
  std::vector<const PairTest*> controls;
  std::vector<double> control_rates;
  // Of the best round.
  RateNorm norm;
  std::vector<SlowPath> slow_links;
  std::vector<SlowPath> slow_uplinks;

  // Two sound hosts that are free, unless the round has its control already.
  void plan_control(RoundPlan& round);

 private:
  bool control_is_planned_ = false;
};

// Members that screened well are sound, and the rest undecided.
std::vector<PeerSet> peer_sets_of(const SearchedFleet& fleet, const std::vector<PairTest>& done);

// Each of these records what is known by now, and plans the tests that it still needs.
void examine_suspects(PeerSet& peers, RoundPlan& round);
// Two hosts have no third in their zone, so their partners come from `others`.
void examine_twins(PeerSet& twins, const PeerSet& others, RoundPlan& round);
void examine_links(PeerSet& peers, RoundPlan& round);
void examine_shared_uplinks(PeerSet& peers, RoundPlan& round);

}  // namespace shakedown::net
