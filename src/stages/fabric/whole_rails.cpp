// A whole rail against the other rails.

#include <algorithm>

#include "stages/fabric/inquiry.h"

namespace shakedown::fabric {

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
    best = std::max(best, trial.reading.bits_per_s.value_or(0));
  }
  std::vector<stage::Judged> judged = stage::judge_speeds(bests, bar);
  for (std::size_t round = 0;
       round < most_rounds && stage::any_in_doubt(judged) && inquiry.is_before(0.8); ++round) {
    const Hosts pair{hosts[2 * round % hosts.size()], hosts[(2 * round + 1) % hosts.size()]};
    std::vector<Load> loads;
    for (std::size_t rail = 0; rail < rails.size(); ++rail)
      loads.push_back({Load::Shape::pair, pair, rail});
    const std::vector<Reading> readings = inquiry.measure("rail against rail", loads);
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      samples[rail].push_back(readings[rail].bits_per_s.value_or(0));
    }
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
