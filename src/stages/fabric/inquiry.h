#pragma once

#include <set>

#include "records/slow_hosts.h"
#include "stage/examination.h"
#include "stage/terms.h"
#include "stages/fabric/gauge.h"

namespace shakedown::fabric {

// The measurements of one gauge, and what has been concluded from them so far.
class Inquiry {
 public:
  // By host: the network nodes above it, top first.
  using Paths = std::map<std::string, std::vector<std::string>>;

  Inquiry(Gauge& own_gauge, Hosts all, Paths known_paths, const stage::Terms& own_terms);

  struct Trial {
    Load load;
    Reading reading;

    bool involves(const std::string& host) const;
    std::string line() const;
  };

  // One round. `stretch` lengthens it.
  std::vector<Reading> measure(const std::string& doing, const std::vector<Load>& loads,
                               double stretch = 1);
  // Likewise, and adds each load's rate to its samples.
  std::vector<Reading> sample(const std::string& doing, const std::vector<Load>& loads,
                              std::vector<std::vector<double>>& samples);
  using Filter = std::function<bool(const Trial&)>;
  // By host: its best rate in the trials that `matters` picks.
  std::map<std::string, double> bests_in(const Filter& matters) const;
  // Less than this share of the budget is spent.
  bool is_before(double share) const;

  // The hosts that are not set aside, zone by zone.
  std::vector<Hosts> zones() const;
  std::vector<std::string> path_of(const std::string& host) const;
  // With the time, the evidence and the command of the trials that `matters` picks.
  void claim(stage::Finding finding, const Filter& matters);

  Gauge& gauge;
  // Those under one switch are adjacent.
  Hosts hosts;
  const stage::Terms terms;
  stage::Examination found;
  // Hosts that would only slow the later rounds down.
  std::set<std::string> set_aside;
  // By host: the most that it has exchanged with another.
  std::map<std::string, double> best;
  std::vector<Trial> trials;
  int rounds = 0;

 private:
  Paths paths_;
  Seconds began_;
};

// Of one transfer, after its warm-up.
Seconds transfer_time(stage::Level level);

// A provider may sell a type with less than its usual network, so the promise decides.
inline std::optional<Bandwidth> line_rate_of(const stage::Terms& terms) {
  return terms.promised ? terms.promised : terms.expected.network;
}
// Only a suspect that stands alone is named.
void hold_against(stage::Finding& finding, const std::vector<std::string>& suspects);
// "carries 114 Mbit/s, 60% of its peers' 191 Mbit/s", with the figures for a claim.
stage::Finding shortfall(const std::string& check, stage::Yardstick yardstick, double bits_per_s,
                         double against, const std::string& whose);

// The steps of an inquiry, in order.
void examine_insides(Inquiry& inquiry);
void examine_rails(Inquiry& inquiry);
// These two are parts of examine_rails(). `results` holds each rail's.
void weigh_close_calls(Inquiry& inquiry, std::vector<SlowHostSearch>& results);
void compare_rails(Inquiry& inquiry);
// `line_rates_apply` is false where the gauge cannot reach what the hosts' adapters should.
void examine_host_rates(Inquiry& inquiry, bool line_rates_apply);
void examine_groups(Inquiry& inquiry);
// Names those whose all-reduce gave wrong sums in any round.
void examine_wrong_sums(Inquiry& inquiry);

// 2, and on to `hosts`.
std::vector<std::size_t> group_sizes(std::size_t hosts, stage::Level level);

}  // namespace shakedown::fabric
