// Each adapter against its peers on the same rail.

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "stages/fabric/inquiry.h"
#include "stages/net/slow_hosts/search.h"

namespace shakedown::fabric {
namespace {

using Trial = Inquiry::Trial;

const std::string rail_check = "rail";
constexpr double rails_share_of_budget = 0.75;
constexpr int most_rail_searches = 3;

struct RailSearch {
  std::size_t rail = 0;
  net::SearchedFleet fleet;
  std::vector<PairTest> done;
  // Empty once the search is over.
  std::vector<PairTest> next;
};

RailSearch search_among(const Inquiry& inquiry, std::size_t rail,
                        const std::function<bool(const Host&)>& takes_part) {
  RailSearch search{rail};
  for (const Host& host : inquiry.hosts) {
    if (!inquiry.gauge.rails[rail].ends.contains(host.name) || !takes_part(host)) continue;
    // Hosts of one type meet across zones, which RDMA cannot.
    const std::string type = inquiry.gauge.gpus > 0 ? host.zone.value_or("") : "";
    search.fleet.hosts.push_back({host.name, host.zone, type, inquiry.path_of(host.name)});
  }
  search.next = net::next_search_round(search.fleet, {});
  return search;
}

void run_rail_round(Inquiry& inquiry, const std::vector<RailSearch*>& searches, double stretch) {
  std::map<std::string, const Host*> hosts;
  for (const Host& host : inquiry.hosts) hosts[host.name] = &host;
  std::vector<Load> loads;
  for (const RailSearch* search : searches) {
    for (const PairTest& test : search->next) {
      loads.push_back({Load::Shape::pair, {*hosts[test.from], *hosts[test.to]}, search->rail});
    }
  }
  const bool screens = searches[0]->next[0].purpose == pair_purpose::screen;
  const std::vector<Reading> readings =
      inquiry.measure(screens ? "each rail" : "measuring suspects again", loads, stretch);
  auto reading = readings.begin();
  for (RailSearch* search : searches) {
    for (PairTest& test : search->next) {
      test.bits_per_s = reading->bits_per_s;
      test.rtt_us = (reading++)->rtt_us;
      search->done.push_back(test);
    }
    search->next = net::next_search_round(search->fleet, search->done);
  }
}

// TCP's rails take turns, since they share the hosts' processors.
void run_rail_searches(Inquiry& inquiry, std::vector<RailSearch>& searches, double stretch) {
  while (true) {
    std::vector<RailSearch*> open;
    for (RailSearch& search : searches) {
      if (!search.next.empty()) open.push_back(&search);
    }
    if (open.empty()) return;
    const auto at_once = inquiry.gauge.gpus > 0 ? std::ssize(open) : 1;
    for (auto first = open.begin(); first != open.end(); first += at_once) {
      if (!inquiry.is_before(rails_share_of_budget)) return;
      run_rail_round(inquiry, {first, first + at_once}, stretch);
    }
  }
}

// It may be slow, as opposed to having no peers or no network.
bool is_open_case(const HostSpeed& speed) {
  return speed.state == host_speed::undecided && speed.peers_bits_per_s.has_value();
}

// A path that is only slightly slow may be a slightly slow host that had a lucky test.
void drop_slight_paths(SlowHostSearch& result) {
  const auto is_slight = [](const SlowPath& path) {
    constexpr double least_share = 0.85;
    return path.bits_per_s >= least_share * path.peers_bits_per_s;
  };
  std::erase_if(result.slow_links, is_slight);
  std::erase_if(result.slow_uplinks, is_slight);
  for (HostSpeed& speed : result.hosts) {
    const bool is_behind = std::ranges::any_of(result.slow_uplinks, [&](const SlowPath& path) {
      return std::ranges::count(path.hosts, speed.name) > 0;
    });
    if (speed.state == host_speed::behind_uplink && !is_behind) speed.state = host_speed::sound;
  }
}

// Noise that left a host undecided may have passed, so the search is made again, and for longer.
std::vector<SlowHostSearch> search_rails(Inquiry& inquiry) {
  std::vector<RailSearch> searches;
  for (std::size_t rail = 0; rail < inquiry.gauge.rails.size(); ++rail) {
    searches.push_back(search_among(
        inquiry, rail, [&](const Host& host) { return !inquiry.set_aside.contains(host.name); }));
  }
  std::vector<SlowHostSearch> results(searches.size());
  for (int attempt = 1; attempt <= most_rail_searches && !searches.empty(); ++attempt) {
    run_rail_searches(inquiry, searches, attempt);
    for (const RailSearch& search : std::exchange(searches, {})) {
      const SlowHostSearch fresh = net::conclude_search(search.fleet, search.done);
      SlowHostSearch& result = results[search.rail];
      if (attempt == 1) result = fresh;
      if (attempt == 1 && !search.next.empty()) {
        const std::string why = "the time ran out before the search of " +
                                inquiry.gauge.rails[search.rail].name +
                                " had ended; use --level standard";
        inquiry.found.unchecked.push_back({rail_check, {}, why, true});
      }
      for (HostSpeed& speed : result.hosts) {
        const auto anew = std::ranges::find(fresh.hosts, speed.name, &HostSpeed::name);
        if (!is_open_case(speed) || anew == fresh.hosts.end()) continue;
        if (anew->state == host_speed::sound || anew->state == host_speed::slow) speed = *anew;
      }
      if (std::ranges::none_of(result.hosts, is_open_case)) continue;
      searches.push_back(search_among(inquiry, search.rail, [&](const Host& host) {
        return std::ranges::count(result.slow_hosts, host.name) == 0 &&
               !inquiry.set_aside.contains(host.name);
      }));
    }
  }
  return results;
}

// Large fleets show differences that are real but too small to claim.
bool is_worth_claiming(double own, double theirs) {
  return own < (1 - stage::Bar{}.tolerance) * theirs;
}

std::string adapter_of(const Rail& rail, const std::string& host) {
  const std::string& adapter = rail.ends.at(host).adapter;
  return adapter.empty() ? rail.name : adapter;
}

void claim_adapter(Inquiry& inquiry, std::size_t rail, const HostSpeed& speed) {
  const Rail& own = inquiry.gauge.rails[rail];
  stage::Finding finding =
      shortfall(rail_check, stage::Yardstick::peers, speed.bits_per_s.value_or(0),
                speed.peers_bits_per_s.value_or(0), "its peers'");
  finding.part = stage::Part::adapter;
  finding.host = speed.name;
  finding.device = adapter_of(own, speed.name);
  if (inquiry.gauge.gpus > 0) finding.text += ", on the rail of " + own.name;
  const auto is_on_rail = [&](const Trial& trial) { return trial.load.rail == rail; };
  for (auto trial = inquiry.trials.rbegin(); trial != inquiry.trials.rend(); ++trial) {
    if (!is_on_rail(*trial) || trial->involves(speed.name) || finding.evidence.size() == 3)
      continue;
    if (is_worth_claiming(speed.bits_per_s.value_or(0), trial->reading.rate())) {
      finding.evidence.push_back("for comparison, " + trial->line());
    }
  }
  inquiry.set_aside.insert(speed.name);
  inquiry.claim(std::move(finding), [&](const Trial& trial) {
    return is_on_rail(trial) && trial.involves(speed.name);
  });
}

// The hosts at its ends are sound, so it is held against the network between them.
void claim_path(Inquiry& inquiry, std::size_t rail, const SlowPath& path, bool is_uplink) {
  stage::Finding finding = shortfall(rail_check, stage::Yardstick::peers, path.bits_per_s,
                                     path.peers_bits_per_s, "other paths'");
  finding.part = stage::Part::switch_;
  finding.device = path.switch_name.value_or(is_uplink ? "above " + list_briefly(path.hosts, 3)
                                                       : "between " + join(path.hosts, " and "));
  finding.text += fmt::format("{} on the rail of {}", is_uplink ? ", through its uplink" : ",",
                              inquiry.gauge.rails[rail].name);
  finding.hosts_behind = path.hosts;
  inquiry.set_aside.insert(path.hosts.begin(), path.hosts.end());
  inquiry.claim(std::move(finding), [&](const Trial& trial) {
    const auto ends =
        std::ranges::count_if(path.hosts, [&](auto& host) { return trial.involves(host); });
    return trial.load.rail == rail && ends == (is_uplink ? 1 : 2);
  });
}

void report_rail(Inquiry& inquiry, std::size_t rail, const SlowHostSearch& result) {
  const Rail& own = inquiry.gauge.rails[rail];
  auto bests = inquiry.bests_in([&](const Trial& trial) { return trial.load.rail == rail; });
  std::map<std::string, std::string> failures;
  for (const auto& [load, reading] : inquiry.trials) {
    if (load.rail != rail || reading.bits_per_s) continue;
    for (const Host& host : load.hosts) failures[host.name] = reading.text;
  }
  // Hosts that carried nothing are listed together, with the failure of the first of them.
  std::string quoted;
  std::map<std::pair<std::string, bool>, std::vector<std::string>> unchecked;
  for (const HostSpeed& speed : result.hosts) {
    const double best = bests[speed.name];
    const bool is_slow =
        speed.state == host_speed::slow &&
        is_worth_claiming(speed.bits_per_s.value_or(0), speed.peers_bits_per_s.value_or(0));
    if (best > 0 || is_slow) {
      inquiry.found.figures.push_back(
          {rail_check, speed.name, adapter_of(own, speed.name), best / 1e9, "Gbit/s"});
    }
    std::optional<std::pair<std::string, bool>> why;
    if (is_slow) {
      claim_adapter(inquiry, rail, speed);
    } else if (best == 0 && failures.contains(speed.name)) {
      if (quoted.empty()) quoted = failures.at(speed.name);
      // Further interfaces may be for storage or management, and need not reach each other.
      why = {"no transfer succeeded (" + quoted + ")", rail == 0 || inquiry.gauge.gpus > 0};
    } else if (speed.state == host_speed::far) {
      why = {"it is slow and has long round trips, as from another zone; give each host its zone=",
             true};
    } else if (speed.state == host_speed::undecided) {
      why = {is_open_case(speed) ? speed.why.value_or("")
                                 : "too few hosts share its zone to compare it, so only a promised "
                                   "--network or a known type can judge its speed",
             is_open_case(speed)};
    }
    if (why) unchecked[*why].push_back(speed.name);
  }
  for (auto& [why, hosts] : unchecked) {
    inquiry.found.unchecked.push_back(
        {rail_check, std::move(hosts), "on " + own.name + ", " + why.first, why.second});
  }
  for (const SlowPath& path : result.slow_uplinks) claim_path(inquiry, rail, path, true);
  for (const SlowPath& path : result.slow_links) claim_path(inquiry, rail, path, false);
}

}  // namespace

void examine_rails(Inquiry& inquiry) {
  std::vector<SlowHostSearch> results = search_rails(inquiry);
  if (const std::optional<std::string> doubt = inquiry.gauge.doubt()) {
    inquiry.found.unchecked.push_back({rail_check, {}, *doubt, true});
    return;
  }
  std::ranges::for_each(results, drop_slight_paths);
  weigh_close_calls(inquiry, results);
  for (std::size_t rail = 0; rail < results.size(); ++rail)
    report_rail(inquiry, rail, results[rail]);
  compare_rails(inquiry);
  // An interface that carried nothing would fail every load on all rails.
  for (std::size_t rail = 1; rail < results.size() && inquiry.gauge.gpus == 0; ++rail) {
    for (const HostSpeed& speed : results[rail].hosts) {
      const bool has_carried = std::ranges::any_of(results[rail].tests, [&](const PairTest& test) {
        return test.bits_per_s && (test.from == speed.name || test.to == speed.name);
      });
      if (!has_carried) inquiry.gauge.rails[rail].ends.erase(speed.name);
    }
  }
}

}  // namespace shakedown::fabric
