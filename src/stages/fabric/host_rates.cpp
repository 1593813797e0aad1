// All of a host's adapters together, against its promise, its type, or the hosts of another zone.

#include <fmt/format.h>

#include <algorithm>

#include "core/distribution.h"
#include "core/text.h"
#include "stages/fabric/inquiry.h"

namespace shakedown::fabric {
namespace {

const std::string network_check = "network";
constexpr double rates_share_of_budget = 0.9;
constexpr double least_share_of_other_zone = 0.7;
// In these first rounds all open cases run at once. That can clear a host, but not convict it.
constexpr int crowded_rounds = 2;

struct LineRate {
  stage::Yardstick yardstick = stage::Yardstick::promise;
  double bits_per_s = 0;
  // The least that passes.
  double floor = 0;
  std::string whose;
};

std::optional<LineRate> line_rate_for(const Inquiry& inquiry, bool line_rates_apply) {
  const stage::Terms& terms = inquiry.terms;
  const std::optional<Bandwidth> line = line_rate_of(terms);
  if (line && line_rates_apply) {
    return LineRate{terms.promised ? stage::Yardstick::promise : stage::Yardstick::type,
                    line->bits_per_s, stage::least_share_of_line_rate * line->bits_per_s,
                    terms.promised ? "the promised" : "its type's"};
  }
  std::vector<double> of_zones;
  for (const Hosts& zone : inquiry.zones()) {
    std::vector<double> bests;
    for (const Host& host : zone) {
      if (inquiry.best.contains(host.name)) bests.push_back(inquiry.best.at(host.name));
    }
    if (const std::optional<double> median = median_of(bests)) of_zones.push_back(*median);
  }
  if (of_zones.size() < 2) return std::nullopt;
  const double fastest = std::ranges::max(of_zones);
  return LineRate{stage::Yardstick::peers, fastest, least_share_of_other_zone * fastest,
                  "another zone's"};
}

// A pair shows what both ends can do, but not which end holds it back. So a host is charged only
// beside a partner that has reached the rate, and a zone in which none has is charged as a whole.
class RateCases {
 public:
  RateCases(Inquiry& inquiry, LineRate line)
      : inquiry_(inquiry), line_(std::move(line)), zones_(inquiry.zones()) {}

  // False once nothing is left to measure.
  bool run_round() {
    plan_.clear();
    charged_.clear();
    busy_.clear();
    for (const Hosts& zone : zones_) plan_zone(zone);
    if (plan_.empty()) return false;
    const std::vector<Reading> readings = inquiry_.measure("each host's whole rate", plan_);
    for (std::size_t i = 0; i < plan_.size(); ++i) {
      if (!is_crowded()) samples_[charged_[i]].push_back(readings[i].rate());
    }
    ++round_;
    return true;
  }

  void report() {
    std::vector<std::string> slow_zones;
    std::vector<std::string> unsettled;
    std::vector<std::string> alone;
    for (const Hosts& zone : zones_) {
      const bool is_slow_zone = is_slow(key_of(zone));
      for (const Host& host : zone) {
        if (best_of(host) > 0) {
          inquiry_.found.figures.push_back(
              {network_check, host.name, "", best_of(host) / 1e9, "Gbit/s"});
        }
        if (is_proven(host)) continue;
        if (zone.size() == 1) {
          alone.push_back(host.name);
        } else if (is_slow(host.name)) {
          claim_host(host);
        } else if (is_slow_zone && best_of(host) > 0) {
          slow_zones.push_back(host.name);
        } else {
          unsettled.push_back(host.name);
        }
      }
    }
    const std::string rate = line_.whose + " " + format_bandwidth({line_.bits_per_s});
    if (!slow_zones.empty() && inquiry_.gauge.is_the_limit) {
      const std::string why = "NCCL over TCP did not reach " + rate +
                              ", which may be its own limit; measure TCP with `shakedown net`";
      inquiry_.found.unchecked.push_back({network_check, slow_zones, why, true});
    } else if (!slow_zones.empty()) {
      claim_zones(slow_zones);
    }
    if (!unsettled.empty()) {
      inquiry_.found.unchecked.push_back(
          {network_check, unsettled,
           "it was not seen to reach " + rate + ", but no steady shortfall was confirmed", true});
    }
    if (!alone.empty() && line_.yardstick != stage::Yardstick::peers) {
      inquiry_.found.unchecked.push_back(
          {network_check, alone, "it has no sound partner in its zone with which to reach " + rate,
           true});
    }
  }

 private:
  // What a zone's samples are kept under. No host's name has a space.
  static std::string key_of(const Hosts& zone) { return "zone " + zone[0].zone.value_or(""); }

  double best_of(const Host& host) const {
    return inquiry_.best.contains(host.name) ? inquiry_.best.at(host.name) : 0;
  }
  bool is_proven(const Host& host) const { return best_of(host) >= line_.floor; }
  bool has_proven(const Hosts& zone) const {
    return std::ranges::any_of(zone, [&](const Host& host) { return is_proven(host); });
  }
  bool is_crowded() const { return round_ < crowded_rounds; }
  bool is_slow(const std::string& key) {
    return stage::judge_speeds({samples_[key]}, {.promised = line_.floor})[0].standing ==
           stage::Standing::slow;
  }
  bool is_open(const std::string& key) {
    return !is_slow(key) && samples_[key].size() < stage::most_measurements;
  }

  void add(const Host& host, const Host& partner, const std::string& key) {
    // So few pairs leave room on any uplink that they share.
    const std::size_t most_pairs = std::max<std::size_t>(1, inquiry_.hosts.size() / 8);
    if (!is_crowded() && plan_.size() >= most_pairs) return;
    if (busy_.contains(host.name) || busy_.contains(partner.name)) return;
    busy_.insert({host.name, partner.name});
    plan_.push_back({Load::Shape::pair, {host, partner}});
    charged_.push_back(key);
  }

  void plan_zone(const Hosts& zone) {
    const std::size_t size = zone.size();
    if (size == 1) return plan_across_zones(zone[0]);
    if (is_slow(key_of(zone)) && !has_proven(zone)) return plan_fans(zone);
    if (!has_proven(zone)) {
      if (!is_open(key_of(zone))) return;
      const std::size_t first =
          is_crowded() ? static_cast<std::size_t>(round_) : 2 * samples_[key_of(zone)].size();
      for (std::size_t i = first; i < first + (is_crowded() ? size - 1 : 1); i += 2) {
        add(zone[i % size], zone[(i + 1) % size], key_of(zone));
      }
      return;
    }
    for (std::size_t place = 0; place < size; ++place) {
      const Host& host = zone[place];
      if (is_proven(host) || !is_open(host.name)) continue;
      // The nearest that are free, in turn.
      std::vector<const Host*> partners;
      for (std::size_t step = 1; step < size && partners.size() < 3; ++step) {
        const Host& other =
            zone[(step % 2 == 1 ? place + size - step / 2 - 1 : place + step / 2) % size];
        if (is_proven(other) && !busy_.contains(other.name)) partners.push_back(&other);
      }
      if (partners.empty()) return;
      add(host, *partners[samples_[host.name].size() % partners.size()], host.name);
    }
  }

  // A sound host among slow ones has no partner that could show it, but two of them together can.
  void plan_fans(const Hosts& zone) {
    const std::size_t size = zone.size();
    for (std::size_t i = 0; i < size && size > 2 && inquiry_.gauge.gpus == 0; ++i) {
      const Hosts fan{zone[i], zone[(i + 1) % size], zone[(i + 2) % size]};
      const auto is_busy = [&](const Host& host) { return busy_.contains(host.name); };
      if (std::ranges::any_of(fan, is_busy) || !hubs_.insert(zone[i].name).second) continue;
      for (const Host& host : fan) busy_.insert(host.name);
      plan_.push_back({Load::Shape::fan, fan});
      charged_.emplace_back();
    }
  }

  // The link between zones may be the slower, so this can only clear the host.
  void plan_across_zones(const Host& host) {
    constexpr std::size_t most_tries = 4;
    const bool is_wanted = line_.yardstick != stage::Yardstick::peers && inquiry_.gauge.gpus == 0;
    if (!is_wanted || is_proven(host) || samples_[host.name].size() >= most_tries) return;
    for (const Hosts& zone : zones_) {
      if (zone[0].name != host.name) add(host, zone[0], host.name);
    }
  }

  stage::Finding shortfall_of(double bits_per_s) const {
    return shortfall(network_check, line_.yardstick, bits_per_s, line_.bits_per_s, line_.whose);
  }

  void claim_host(const Host& host) {
    stage::Finding finding = shortfall_of(best_of(host));
    finding.host = host.name;
    inquiry_.set_aside.insert(host.name);
    inquiry_.claim(std::move(finding), [&](const Inquiry::Trial& trial) {
      return is_whole_pair(trial) && trial.involves(host.name);
    });
  }

  void claim_zones(const std::vector<std::string>& hosts) {
    double best = 0;
    for (const std::string& host : hosts) best = std::max(best, inquiry_.best.at(host));
    stage::Finding finding = shortfall_of(best);
    finding.part = stage::Part::fleet;
    finding.text += hosts.size() <= 3 ? ", between " + list_briefly(hosts) +
                                            ", which are too few to tell which is at fault"
                                      : ", between any two hosts that were tried";
    finding.hosts_behind = hosts;
    inquiry_.claim(std::move(finding), [&](const Inquiry::Trial& trial) {
      return is_whole_pair(trial) && std::ranges::count(hosts, trial.load.hosts[0].name) > 0;
    });
  }

  static bool is_whole_pair(const Inquiry::Trial& trial) {
    return trial.load.shape == Load::Shape::pair && !trial.load.rail;
  }

  Inquiry& inquiry_;
  LineRate line_;
  std::vector<Hosts> zones_;
  int round_ = 0;
  // By host or zone.
  std::map<std::string, std::vector<double>> samples_;
  std::set<std::string> hubs_;
  // The next round: its loads, whom each one's rate is charged to, and its hosts.
  std::vector<Load> plan_;
  std::vector<std::string> charged_;
  std::set<std::string> busy_;
};

}  // namespace

void examine_host_rates(Inquiry& inquiry, bool line_rates_apply) {
  const std::optional<LineRate> line = line_rate_for(inquiry, line_rates_apply);
  if (!line || inquiry.gauge.doubt()) return;
  RateCases cases{inquiry, *line};
  while (cases.run_round() && inquiry.is_before(rates_share_of_budget)) {
  }
  cases.report();
}

}  // namespace shakedown::fabric
