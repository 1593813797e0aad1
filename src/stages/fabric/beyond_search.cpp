// What the search of each rail can miss: a slightly slow host, and a rail that is slow throughout.

#include <algorithm>

#include "core/distribution.h"
#include "stages/fabric/inquiry.h"

namespace shakedown::fabric {
namespace {

constexpr std::size_t fewest_for_close_calls = 16;
constexpr int most_close_call_rounds = 4;

// A rate says nothing against a host whose partner has not shown that it can do better.
std::vector<std::vector<double>> rates_beside_fast_partners(const Inquiry& inquiry,
                                                            std::size_t rail, const Hosts& zone) {
  std::map<std::string, std::vector<std::pair<std::string, double>>> tests;
  auto bests = inquiry.bests_in([&](const auto& trial) { return trial.load.rail == rail; });
  for (const auto& [load, reading] : inquiry.trials) {
    for (std::size_t end = 0; end < 2 && load.rail == rail; ++end) {
      tests[load.hosts[end].name].emplace_back(load.hosts[1 - end].name, reading.rate());
    }
  }
  std::vector<double> all;
  for (const Host& host : zone) all.push_back(bests[host.name]);
  const double fast = (1 - stage::Bar{}.tolerance / 2) * median_of(all).value_or(0);
  std::vector<std::vector<double>> samples;
  for (const Host& host : zone) {
    std::vector<double>& own = samples.emplace_back();
    for (const auto& [partner, rate] : tests[host.name]) {
      if (bests[partner] >= fast) own.push_back(rate);
    }
  }
  return samples;
}

// Records those that are slow, and gives the pairs that would settle the others.
std::vector<Load> weigh_zone(const Inquiry& inquiry, std::size_t rail, const Hosts& zone,
                             SlowHostSearch& result) {
  const std::vector<std::vector<double>> samples = rates_beside_fast_partners(inquiry, rail, zone);
  const std::vector<stage::Judged> judged = stage::judge_speeds(samples, {});
  std::vector<Load> loads;
  std::set<std::size_t> busy;
  for (std::size_t i = 0; i < zone.size(); ++i) {
    const auto speed = std::ranges::find(result.hosts, zone[i].name, &HostSpeed::name);
    if (speed == result.hosts.end() || speed->state == host_speed::behind_uplink ||
        speed->state == host_speed::far || speed->bits_per_s.value_or(0) < 1) {
      continue;
    }
    if (judged[i].standing == stage::Standing::slow) {
      *speed = {speed->name, host_speed::slow, median_of(samples[i]), judged[i].against};
    }
    if (judged[i].standing == stage::Standing::slow || judged[i].standing == stage::Standing::sound)
      continue;
    // A sound neighbour, on either side in turn.
    for (std::size_t step = 1; step < zone.size(); ++step) {
      const std::size_t other =
          (samples[i].size() % 2 == 0 ? i + step : i + zone.size() - step) % zone.size();
      if (judged[other].standing != stage::Standing::sound || !busy.insert(other).second) continue;
      loads.push_back({Load::Shape::pair, {zone[i], zone[other]}, rail});
      break;
    }
  }
  return loads;
}

}  // namespace

// The search clears a host by one good rate, which in a large fleet a slightly slow host has by
// chance. So there the rule for peers weighs all of each host's rates as well.
void weigh_close_calls(Inquiry& inquiry, std::vector<SlowHostSearch>& results) {
  for (int round = 0;; ++round) {
    // TCP's rails take turns.
    std::map<std::size_t, std::vector<Load>> turns;
    for (std::size_t rail = 0; rail < results.size(); ++rail) {
      for (const Hosts& zone : inquiry.zones()) {
        if (zone.size() < fewest_for_close_calls) continue;
        for (Load& load : weigh_zone(inquiry, rail, zone, results[rail])) {
          turns[inquiry.gauge.gpus > 0 ? 0 : rail].push_back(std::move(load));
        }
      }
    }
    if (turns.empty() || round == most_close_call_rounds) return;
    for (const auto& [rail, loads] : turns) {
      if (!inquiry.is_before(0.8)) return;
      inquiry.measure("measuring suspects again", loads);
    }
  }
}

// GPUs' rails are alike, so one that is slow on every host shows against the others.
void compare_rails(Inquiry& inquiry) {
  constexpr int most_rounds = 6;
  const std::vector<Rail>& rails = inquiry.gauge.rails;
  const std::vector<Hosts> zones = inquiry.zones();
  if (inquiry.gauge.gpus == 0 || rails.size() < 4 || zones.empty()) return;
  const Hosts hosts = std::ranges::max(zones, {}, &Hosts::size);
  if (hosts.size() < 2) return;
  const stage::Bar bar{.tolerance = 0.15};
  std::vector<std::vector<double>> bests(rails.size(), {0}), samples(rails.size());
  for (const Inquiry::Trial& trial : inquiry.trials) {
    if (!trial.load.rail) continue;
    double& best = bests[*trial.load.rail][0];
    best = std::max(best, trial.reading.rate());
  }
  std::vector<stage::Judged> judged = stage::judge_speeds(bests, bar);
  for (std::size_t round = 0;
       round < most_rounds && stage::any_in_doubt(judged) && inquiry.is_before(0.8); ++round) {
    const Hosts pair{hosts[2 * round % hosts.size()], hosts[(2 * round + 1) % hosts.size()]};
    std::vector<Load> loads;
    for (std::size_t rail = 0; rail < rails.size(); ++rail)
      loads.push_back({Load::Shape::pair, pair, rail});
    inquiry.sample("rail against rail", loads, samples);
    judged = stage::judge_speeds(samples, bar);
  }
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    const stage::Judged& own = judged[rail];
    if (own.standing == stage::Standing::sound) continue;
    stage::Finding finding =
        shortfall("rail", own.yardstick, own.level, own.against, "the other rails'");
    finding.part = stage::Part::switch_;
    finding.device = "of the rail of " + rails[rail].name;
    finding.confirmed = own.standing == stage::Standing::slow;
    finding.hosts_behind = names_of(hosts);
    inquiry.claim(std::move(finding),
                  [&](const Inquiry::Trial& trial) { return trial.load.rail == rail; });
  }
}

}  // namespace shakedown::fabric
