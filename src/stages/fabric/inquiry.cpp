#include "stages/fabric/inquiry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "os/progress.h"

namespace shakedown::fabric {

Inquiry::Inquiry(Gauge& own_gauge, Hosts all, Paths known_paths, const stage::Terms& own_terms)
    : gauge(own_gauge),
      hosts(std::move(all)),
      terms(own_terms),
      found{.stage = "fabric"},
      paths_(std::move(known_paths)),
      began_(gauge.now()) {
  std::ranges::stable_sort(hosts, {}, [&](const Host& host) { return path_of(host.name); });
}

bool Inquiry::Trial::involves(const std::string& host) const {
  return std::ranges::count(load.hosts, host, &Host::name) > 0;
}

std::string Inquiry::Trial::line() const {
  const std::string gpus =
      load.gpus.empty() ? "" : fmt::format(", GPUs {}", fmt::join(load.gpus, " and "));
  return list_briefly(names_of(load.hosts), 4) + gpus + ": " + reading.text;
}

std::vector<Reading> Inquiry::measure(const std::string& doing, const std::vector<Load>& loads,
                                      double stretch) {
  ++rounds;
  os::progress::show("fabric: " + doing, rounds / (rounds + 4.0));
  std::vector<Reading> readings = gauge.start(loads, transfer_time(terms.level) * stretch)();
  for (std::size_t i = 0; i < loads.size(); ++i) {
    trials.push_back({loads[i], readings[i]});
    const Load::Shape shape = loads[i].shape;
    const std::size_t ends = shape == Load::Shape::pair ? 2 : shape == Load::Shape::fan ? 1 : 0;
    for (std::size_t end = 0; end < ends && readings[i].bits_per_s; ++end) {
      double& own = best[loads[i].hosts[end].name];
      own = std::max(own, readings[i].rate());
    }
  }
  return readings;
}

std::vector<Reading> Inquiry::sample(const std::string& doing, const std::vector<Load>& loads,
                                     std::vector<std::vector<double>>& samples) {
  std::vector<Reading> readings = measure(doing, loads);
  for (std::size_t i = 0; i < loads.size(); ++i) samples[i].push_back(readings[i].rate());
  return readings;
}

std::map<std::string, double> Inquiry::bests_in(const Filter& matters) const {
  std::map<std::string, double> bests;
  for (const Trial& trial : trials) {
    if (!matters(trial)) continue;
    for (const Host& host : trial.load.hosts)
      bests[host.name] = std::max(bests[host.name], trial.reading.rate());
  }
  return bests;
}

bool Inquiry::is_before(double share) const {
  return gauge.now() - began_ < share * terms.stage_budget();
}

std::vector<Hosts> Inquiry::zones() const {
  std::map<std::optional<std::string>, Hosts> by_zone;
  for (const Host& host : hosts) {
    if (!set_aside.contains(host.name)) by_zone[host.zone].push_back(host);
  }
  std::vector<Hosts> all;
  all.reserve(by_zone.size());
  for (auto& [zone, own] : by_zone) all.push_back(std::move(own));
  return all;
}

std::vector<std::string> Inquiry::path_of(const std::string& host) const {
  return paths_.contains(host) ? paths_.at(host) : std::vector<std::string>{};
}

void Inquiry::claim(stage::Finding finding, const Filter& matters) {
  constexpr std::size_t most_lines = 16;
  finding.at_s = os::wall_clock_s();
  std::vector<std::string> lines;
  // Only a partner that was fast elsewhere isolates the fault.
  auto bests = bests_in([](const Trial& trial) { return trial.load.hosts.size() == 2; });
  double best_partner = 0;
  for (const Trial& trial : trials) {
    if (!matters(trial)) continue;
    lines.push_back(trial.line());
    if (!trial.load.gpus.empty()) continue;
    const double partner =
        std::max(bests[trial.load.hosts.front().name], bests[trial.load.hosts.back().name]);
    if (partner < 0.9 * best_partner) continue;
    best_partner = std::max(best_partner, partner);
    finding.reproduce = gauge.command_for(trial.load);
  }
  // The last ones confirmed it.
  if (lines.size() > most_lines) lines.erase(lines.begin(), lines.end() - most_lines);
  finding.evidence.insert(finding.evidence.begin(), lines.begin(), lines.end());
  found.findings.push_back(std::move(finding));
}

Seconds transfer_time(stage::Level level) {
  return Seconds{level == stage::Level::quick ? 0.3 : 1.5};
}

stage::Finding shortfall(const std::string& check, stage::Yardstick yardstick, double bits_per_s,
                         double against, const std::string& whose) {
  const std::string theirs = whose + " " + format_bandwidth({against});
  return {.check = check,
          .yardstick = yardstick,
          .text = bits_per_s > 1
                      ? fmt::format("carries {}, {:.0f}% of {}", format_bandwidth({bits_per_s}),
                                    100 * bits_per_s / against, theirs)
                      : "carries nothing, against " + theirs,
          .measured = bits_per_s / 1e9,
          .against = against / 1e9,
          .unit = "Gbit/s",
          .confirmed = true};
}

std::vector<std::string> most_named(const std::vector<std::string>& hosts) {
  std::map<std::string, int> counts;
  int most = 0;
  for (const std::string& host : hosts) most = std::max(most, ++counts[host]);
  std::vector<std::string> found;
  for (const auto& [host, count] : counts) {
    if (count == most) found.push_back(host);
  }
  return found;
}

void hold_against(stage::Finding& finding, const std::vector<std::string>& suspects) {
  if (suspects.size() == 1) {
    finding.host = suspects[0];
  } else {
    finding.part = stage::Part::fleet;
    finding.hosts_behind = suspects;
  }
}

void examine_wrong_sums(Inquiry& inquiry) {
  const auto is_wrong = [](const Inquiry::Trial& trial) { return trial.reading.is_wrong; };
  std::vector<Inquiry::Trial> unexplained;
  std::ranges::copy_if(inquiry.trials, std::back_inserter(unexplained), is_wrong);
  while (!unexplained.empty()) {
    std::vector<std::string> named;
    for (const Inquiry::Trial& trial : unexplained) {
      for (const Host& host : trial.load.hosts) named.push_back(host.name);
    }
    const std::vector<std::string> suspects = most_named(named);
    const auto times = static_cast<std::size_t>(std::ranges::count(named, suspects[0]));
    stage::Finding finding{.check = "all-reduce",
                           .text = "gave wrong sums in " + counted(times, "all-reduce"),
                           .confirmed = times > 1};
    hold_against(finding, suspects);
    const auto is_theirs = [&](const Inquiry::Trial& trial) {
      return is_wrong(trial) &&
             std::ranges::any_of(suspects, [&](const auto& host) { return trial.involves(host); });
    };
    inquiry.claim(std::move(finding), is_theirs);
    std::erase_if(unexplained, is_theirs);
  }
}

}  // namespace shakedown::fabric
