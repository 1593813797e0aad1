#include "stages/burn/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "stages/burn/host/tasks.h"

namespace shakedown::burn {
namespace {

// For an agent to end a worker at its deadline, and to say so.
constexpr Seconds burn_answer_allowance{20};

void leave_unburnt(Burn& burn, const std::string& host, const std::string& why) {
  add_unchecked(burn.unchecked, {"compute", {host}, why, true});
}

}  // namespace

std::vector<const TestedDevice*> Burn::devices() const {
  std::vector<const TestedDevice*> all;
  for (const TestedHost& host : hosts) {
    for (const TestedDevice& device : host.devices) all.push_back(&device);
  }
  return all;
}

void add_unchecked(std::vector<stage::Unchecked>& list, const stage::Unchecked& entry) {
  const auto same = std::ranges::find_if(list, [&](const stage::Unchecked& other) {
    return other.check == entry.check && other.why == entry.why;
  });
  if (same == list.end()) return list.push_back(entry);
  for (const std::string& host : entry.hosts) {
    if (same->hosts.back() != host) same->hosts.push_back(host);
  }
}

Burn survey_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Environment& env,
                  std::optional<int> accelerators) {
  Burn burn{.on_gpus = accelerators != 0};
  const Json arguments{{"order", Order{.on_gpus = burn.on_gpus}}, {"env", env}};
  std::vector<fleet::RequestId> requests;
  requests.reserve(hosts.size());
  for (const Host& host : hosts)
    requests.push_back(fleet.ask(host.name, "survey_devices", arguments));
  const os::Deadline deadline{short_work_limit + burn_answer_allowance};
  // Several names may lead to one machine.
  std::set<std::pair<std::string, std::string>> taken;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const std::string& name = hosts[i].name;
    Survey survey;
    try {
      fleet.await(requests[i], deadline).get_to(survey);
    } catch (const Error& error) {
      survey.failure = Failure{error.what()};
    }
    if (survey.failure) {
      leave_unburnt(burn, name, survey.failure->cause);
      continue;
    }
    if (std::ssize(survey.devices) < accelerators.value_or(1)) {
      leave_unburnt(burn, name,
                    fmt::format("CUDA shows only {}; check CUDA_VISIBLE_DEVICES",
                                counted(survey.devices.size(), "GPU")));
    }
    TestedHost host{name, survey.library};
    for (Identity& device : survey.devices) {
      if (!device.uuid.empty() && !taken.emplace(fleet.facts(name).boot_id, device.uuid).second) {
        device.why_not = "another of these hosts has the very same GPU";
      }
      if (burn.on_gpus) {
        burn.identities.push_back({name, device.name, device.model, device.uuid, device.serial});
      }
      if (device.why_not) {
        leave_unburnt(burn, name, device.name + " was left alone, because " + *device.why_not);
      } else {
        host.devices.push_back({name, device});
      }
    }
    if (!host.devices.empty()) burn.hosts.push_back(std::move(host));
  }
  return burn;
}

RunningRound start_round(fleet::Fleet& fleet, const Burn& burn, Order order,
                         const Environment& env) {
  order.on_gpus = burn.on_gpus;
  // Some faults show only with some numbers, so every round has others.
  order.seed = std::random_device{}();
  RunningRound round{{}, os::Deadline{order.limit() + short_work_limit + burn_answer_allowance}};
  for (const TestedHost& host : burn.hosts) {
    if (host.is_lost) continue;
    order.library = host.library;
    order.devices.clear();
    for (const TestedDevice& device : host.devices) order.devices.push_back(device.identity.index);
    round.requests.push_back(fleet.ask(host.name, "burn", {{"order", order}, {"env", env}}));
  }
  return round;
}

void finish_round(fleet::Fleet& fleet, const RunningRound& round, Burn& burn) {
  auto request = round.requests.begin();
  for (TestedHost& host : burn.hosts) {
    if (host.is_lost) continue;
    try {
      const auto answer = fleet.await(*request++, round.deadline).get<HostBurn>();
      for (std::size_t i = 0; i < host.devices.size(); ++i) {
        host.devices[i].rounds.push_back(answer.devices.at(i));
      }
      host.copies.push_back(answer.copies);
    } catch (const Error& error) {
      host.is_lost = true;
      leave_unburnt(burn, host.name, std::string("the burn did not end: ") + error.what());
    }
  }
  burn.round_ends_s.push_back(os::wall_clock_s());
}

}  // namespace shakedown::burn
