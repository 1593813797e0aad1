// Each speed of a device, against its peers and its type.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/calendar.h"
#include "core/text.h"
#include "stages/burn/judge.h"

namespace shakedown::burn {
namespace {

struct SpeedCheck {
  std::string name;
  // "computes".
  std::string verb;
  std::string unit;
  stage::Bar bar;
};

struct Timed {
  const TestedDevice* device = nullptr;
  // Only for the way to one other device.
  std::optional<int> to;
  // By round.
  std::vector<std::vector<double>> rounds;
};

// Those that are each other's peers stand together.
using TimedGroups = std::map<std::string, std::vector<Timed>>;

std::string format_speed(double value, const std::string& unit) {
  if (unit == "TFLOPS" && value < 1) return format_number(value * 1e3) + " GFLOPS";
  return format_number(value) + " " + unit;
}

stage::Finding finding_of_speed(const Burn& burn, const SpeedCheck& check, const Timed& timed,
                                const stage::Judged& judged) {
  const bool is_by_peers = judged.yardstick == stage::Yardstick::peers;
  stage::Finding finding =
      finding_about(burn, *timed.device, check.name,
                    fmt::format("{} at {}, {:.0f}% of {} {}",
                                timed.to ? fmt::format("copies to GPU {}", *timed.to) : check.verb,
                                format_speed(judged.level, check.unit),
                                std::floor(100 * judged.level / judged.against),
                                is_by_peers ? "its peers'" : "its type's least,",
                                format_speed(judged.against, check.unit)));
  finding.yardstick = judged.yardstick;
  finding.measured = judged.level;
  finding.against = judged.against;
  finding.unit = check.unit;
  for (std::size_t round = 0; round < timed.rounds.size(); ++round) {
    std::vector<std::string> values;
    for (const double value : timed.rounds[round])
      values.push_back(format_speed(value, check.unit));
    if (values.empty()) continue;
    const std::string sensors = describe_sensors(timed.device->rounds.at(round).watched);
    finding.at_s = burn.round_ends_s.at(round);
    finding.evidence.push_back(format_utc(finding.at_s) + ": " + join(values, ", ") +
                               (sensors.empty() ? "" : " (under load: " + sensors + ")"));
  }
  finding.confirmed = judged.standing == stage::Standing::slow && finding.evidence.size() > 1;
  finding.evidence.push_back("device: " + timed.device->identity.kind);
  return finding;
}

// Where all the devices of several hosts miss their type's figure, none is the culprit.
void join_if_all_are_slow(std::vector<stage::Finding>& findings, std::size_t devices) {
  const auto is_like_all = [](const stage::Finding& finding) {
    return finding.confirmed && finding.yardstick == stage::Yardstick::type;
  };
  if (findings.size() < devices || !std::ranges::all_of(findings, is_like_all) ||
      findings.front().host == findings.back().host) {
    return;
  }
  stage::Finding all = std::ranges::max(findings, {}, &stage::Finding::measured);
  all.text =
      fmt::format("is slow on every host: its best, {} of {}, {}", all.device, all.host, all.text);
  all.part = stage::Part::fleet;
  all.host = all.device = "";
  for (const stage::Finding& finding : findings) {
    if (all.hosts_behind.empty() || all.hosts_behind.back() != finding.host) {
      all.hosts_behind.push_back(finding.host);
    }
  }
  findings = {all};
}

// Returns the devices that are slow or in doubt.
std::set<const TestedDevice*> judge_one_speed(const Burn& burn, const SpeedCheck& check,
                                              const TimedGroups& groups,
                                              stage::Examination& examination) {
  std::set<const TestedDevice*> suspects;
  for (const auto& [name, group] : groups) {
    std::vector<std::vector<double>> samples;
    for (const Timed& timed : group) {
      std::vector<double>& own = samples.emplace_back();
      for (const auto& round : timed.rounds) own.insert(own.end(), round.begin(), round.end());
    }
    const std::vector<stage::Judged> judged = stage::judge_speeds(samples, check.bar);
    std::vector<stage::Finding> findings;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (judged[i].standing == stage::Standing::unmeasured) continue;
      const TestedDevice& device = *group[i].device;
      if (!group[i].to) {
        examination.figures.push_back(
            {check.name, device.host, device.identity.name, judged[i].level, check.unit});
      }
      if (judged[i].standing == stage::Standing::sound) continue;
      suspects.insert(&device);
      findings.push_back(finding_of_speed(burn, check, group[i], judged[i]));
    }
    join_if_all_are_slow(findings, group.size());
    examination.findings.insert(examination.findings.end(), findings.begin(), findings.end());
  }
  return suspects;
}

TimedGroups own_speeds(const Burn& burn, std::vector<double> Burnt::*speed) {
  TimedGroups groups;
  for (const TestedDevice* device : burn.devices()) {
    Timed& timed = groups[device->identity.kind].emplace_back(Timed{device});
    for (const Burnt& burnt : device->rounds) timed.rounds.push_back(burnt.*speed);
  }
  return groups;
}

// Each sample is the middle one of the chosen copies.
template <typename Choose>
std::vector<std::vector<double>> copy_speeds(const TestedHost& host, const Choose& choose) {
  std::vector<std::vector<double>> rounds;
  for (const Copies& copies : host.copies) {
    std::vector<double>& samples = rounds.emplace_back();
    for (std::size_t sample = 0; sample < samples_in_a_round; ++sample) {
      std::vector<double> rates;
      for (const Copy& copy : copies.made) {
        if (choose(copy)) rates.push_back(copy.gb_per_s.at(sample));
      }
      std::ranges::sort(rates);
      if (!rates.empty()) samples.push_back(rates[rates.size() / 2]);
    }
  }
  return rounds;
}

// One slow GPU is at an end of all its own copies, and of only one of another's.
Timed peer_copies_of(const TestedHost& host, const TestedDevice& device) {
  const int index = device.identity.index;
  Timed timed{&device, std::nullopt, copy_speeds(host, [&](const Copy& copy) {
                return copy.from == index && copy.to != index;
              })};
  const auto inward =
      copy_speeds(host, [&](const Copy& copy) { return copy.to == index && copy.from != index; });
  for (std::size_t round = 0; round < inward.size(); ++round) {
    for (std::size_t i = 0; i < std::min(inward[round].size(), timed.rounds[round].size()); ++i) {
      timed.rounds[round][i] = std::min(timed.rounds[round][i], inward[round][i]);
    }
  }
  return timed;
}

void judge_copy_speeds(const Burn& burn, const stage::Expected& expected,
                       stage::Examination& examination) {
  TimedGroups with_host;
  TimedGroups with_peers;
  for (const TestedHost& host : burn.hosts) {
    for (const TestedDevice& device : host.devices) {
      const auto is_own = [&](const Copy& copy) {
        return copy.from == device.identity.index && copy.to == copy.from;
      };
      const std::string group = peer_group_of(device.identity);
      with_host[group].push_back({&device, std::nullopt, copy_speeds(host, is_own)});
      with_peers[group].push_back(peer_copies_of(host, device));
    }
  }
  // Memory on the far socket costs up to a quarter. A link that lost lanes or a generation, half.
  judge_one_speed(burn,
                  {"host-copy",
                   "copies to and from its host",
                   "GB/s",
                   {.of_type = expected.host_copy_gb_per_s, .tolerance = 0.3}},
                  with_host, examination);
  const SpeedCheck peer_copy{"peer-copy",
                             "copies to and from the other GPUs",
                             "GB/s",
                             {.of_type = expected.peer_copy_gb_per_s, .tolerance = 0.2}};
  const auto suspects = judge_one_speed(burn, peer_copy, with_peers, examination);
  TimedGroups pairs;
  for (const TestedHost& host : burn.hosts) {
    for (const TestedDevice& from : host.devices) {
      for (const TestedDevice& to : host.devices) {
        if (&from == &to || suspects.contains(&from) || suspects.contains(&to)) continue;
        const auto is_this_way = [&](const Copy& copy) {
          return copy.from == from.identity.index && copy.to == to.identity.index;
        };
        pairs[peer_group_of(from.identity, to.identity.name)].push_back(
            {&from, to.identity.index, copy_speeds(host, is_this_way)});
      }
    }
  }
  judge_one_speed(burn, peer_copy, pairs, examination);
}

}  // namespace

void judge_burn_speeds(const Burn& burn, const stage::Expected& expected,
                       stage::Examination& examination) {
  const std::optional<double> least_tflops = burn.on_gpus ? expected.tflops : std::nullopt;
  judge_one_speed(burn, {"compute", "computes", "TFLOPS", {.of_type = least_tflops}},
                  own_speeds(burn, &Burnt::tflops), examination);
  for (const auto& [kind, devices] : devices_by_kind(burn)) {
    if (devices.size() > 1 || least_tflops) continue;
    add_unchecked(examination.unchecked,
                  {"compute",
                   {devices.front()->host},
                   "there is no like device and no figure of its type to hold its speed against"});
  }
  // One core's share of a host's memory says nothing of the host.
  if (!burn.on_gpus) return;
  judge_one_speed(burn,
                  {"memory-bandwidth",
                   "reads and writes its memory",
                   "GB/s",
                   {.of_type = expected.memory_gb_per_s, .tolerance = 0.1}},
                  own_speeds(burn, &Burnt::memory_gb_per_s), examination);
  judge_copy_speeds(burn, expected, examination);
}

}  // namespace shakedown::burn
