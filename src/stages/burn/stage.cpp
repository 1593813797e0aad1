#include "stages/burn/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "core/distribution.h"
#include "core/json.h"
#include "core/text.h"
#include "options/command.h"
#include "os/progress.h"
#include "stages/burn/host/tasks.h"
#include "stages/burn/judge.h"

namespace shakedown::burn {
namespace {

// For an agent to end a worker at its deadline, and to say so.
constexpr Seconds burn_answer_allowance{20};

void leave_unburnt(Burn& burn, const std::string& host, const std::string& why) {
  add_unchecked(burn.unchecked, {"compute", {host}, why, true});
}

// Finds each host's devices, and leaves out those that others use. `accelerators` is as in Terms.
Burn survey_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Environment& env,
                  std::optional<int> accelerators) {
  Burn burn{.on_gpus = accelerators != 0};
  const Json arguments{{"order", Order{.on_gpus = burn.on_gpus}}, {"env", env}};
  std::map<std::string, fleet::RequestId> requests;
  for (const Host& host : hosts)
    requests[host.name] = fleet.ask(host.name, "survey_devices", arguments);
  const os::Deadline deadline{short_work_limit + burn_answer_allowance};
  // Several names may lead to one machine.
  std::set<std::pair<std::string, std::string>> taken;
  for (const std::string& name : names_of(hosts)) {
    Survey survey;
    try {
      fleet.await(requests.at(name), deadline).get_to(survey);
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

struct RunningRound {
  // For each host of the burn that is not lost.
  std::vector<fleet::RequestId> requests;
  os::Deadline deadline;
};

// Returns at once. It fills in what `order` says of each host, and the seed.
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

// Times the disk under /var/tmp on each host. A cloud's volume is slow while it fills from its
// snapshot or has spent its burst, so one that lags earns only a warning.
void examine_disks(const stage::Context& context, fleet::Fleet& fleet,
                   stage::Examination& examination) {
  // Its hosts have one disk between them.
  const bool is_shared = context.stand_in.has_value();
  const Json arguments{{"folder", "/var/tmp"}, {"mib", is_shared ? 1 : 1024}};
  std::map<std::string, fleet::RequestId> requests;
  for (const Host& host : context.placements.hosts()) {
    requests[host.name] = fleet.ask(host.name, "time_disk", arguments);
  }
  const os::Deadline deadline{Seconds{60}};
  std::map<std::string, DiskSpeed> speeds;
  for (const auto& [host, request] : requests) {
    try {
      speeds[host] = fleet.await(request, deadline).get<DiskSpeed>();
    } catch (const Error& error) {
      add_unchecked(examination.unchecked, {"disk-speed", {host}, error.what()});
    }
  }
  for (const auto& [verb, rate] : {std::pair{"write", &DiskSpeed::write_gb_per_s},
                                   std::pair{"read", &DiskSpeed::read_gb_per_s}}) {
    std::vector<double> rates;
    rates.reserve(speeds.size());
    for (const auto& [host, speed] : speeds) rates.push_back(speed.*rate);
    const double usual = median_of(rates).value_or(0);
    for (const auto& [host, speed] : speeds) {
      examination.figures.push_back({fmt::format("disk-{}", verb), host, "",
                                     is_shared ? std::nullopt : std::optional(speed.*rate),
                                     "GB/s"});
      if (is_shared || speed.*rate >= usual / 2) continue;
      examination.warnings.push_back(
          fmt::format("The disk of {} {}s {} GB/s, and that of most hosts {} GB/s.", host, verb,
                      format_number(speed.*rate), format_number(usual)));
    }
  }
}

// To start the driver and cuBLAS, and for the copies between eight GPUs.
constexpr Seconds gpu_round_overhead{20};

Order order_for(const stage::Context& context) {
  const auto terms = context.options.or_default<stage::Terms>();
  const bool is_quick = terms.level == stage::Level::quick;
  if (terms.accelerators == 0) {
    return {.products_time = Seconds{context.stand_in || is_quick ? 2 : 20}};
  }
  // What stands in for a cluster has nothing to heat up.
  if (context.stand_in && is_quick) return {.products_time = Seconds{2}, .with_copies = true};
  return {.products_time = Seconds{is_quick ? 32 : 180},
          .memory_time = Seconds{is_quick ? 4 : 30},
          .with_copies = true};
}

Environment burn_environment(const stage::Context& context) {
  return stage::with_job_python(env_of_both_sides(context.placements), context.job.spec);
}

std::optional<Gate> run_burn_stage(const stage::Context& context, fleet::Fleet& fleet,
                                   RunDirectory& directory) {
  const auto terms = context.options.or_default<stage::Terms>();
  const os::Deadline budget{terms.stage_budget()};
  const Environment env = burn_environment(context);
  const Order order = order_for(context);
  os::progress::show("burn: finding the devices", 0);
  Burn burn = survey_hosts(fleet, context.placements.hosts(), env, terms.accelerators);
  stage::Examination examination = judge_burn(burn, terms.expected);
  // All are measured again, so that a suspect is held against its peers at the same time.
  for (std::size_t round = 1; !burn.hosts.empty(); ++round) {
    const std::string task =
        round == 1 ? fmt::format("burn: {} under load",
                                 counted(burn.devices().size(), burn.on_gpus ? "GPU" : "CPU"))
                   : "burn: measuring again, to be sure";
    const Seconds start = os::steady_now();
    const RunningRound running = start_round(fleet, burn, order, env);
    for (const os::Deadline load{order.products_time}; !load.passed();) {
      os::progress::show(task, 1 - load.left() / load.span());
      if (std::ranges::all_of(running.requests, [&](auto id) { return fleet.is_answered(id); }))
        break;
      std::this_thread::sleep_for(std::min(load.left(), Seconds{0.2}));
    }
    finish_round(fleet, running, burn);
    examination = judge_burn(burn, terms.expected);
    const bool has_room = round * samples_in_a_round < stage::most_measurements &&
                          os::steady_now() - start < budget.left();
    if (std::ranges::all_of(examination.findings, &stage::Finding::confirmed) ||
        (round > 1 && !has_room)) {
      break;
    }
  }
  examine_disks(context, fleet, examination);
  directory.add(examination);
  return std::nullopt;
}

stage::Preview preview_burn_stage(const stage::Context& context) {
  const Order order = order_for(context);
  const std::string time = format_duration(order.products_time);
  if (!order.with_copies) {
    return {.work = "matrix products for " + time + " on a core of each host",
            .time = order.products_time};
  }
  return {.work = "matrix products for " + time + " on every GPU, then its memory and its copies",
          .time = order.products_time + order.memory_time + gpu_round_overhead};
}

}  // namespace

stage::Lap start_lap(const stage::Context& context, fleet::Fleet& fleet, Seconds length) {
  const Hosts hosts = context.placements.hosts();
  const Environment env = burn_environment(context);
  Burn burn =
      survey_hosts(fleet, hosts, env, context.options.or_default<stage::Terms>().accelerators);
  // NCCL needs memory too.
  Order order{.products_time = 0.9 * length, .memory_share = 0.5};
  if (burn.on_gpus) {
    order.memory_time = 0.05 * length;
  } else if (context.stand_in) {
    // Hosts that share cores need them to carry their traffic too.
    order.busy_share = 0.25 / static_cast<double>(hosts.size());
  }
  const RunningRound round = start_round(fleet, burn, order, env);
  return [&fleet, burn, round]() mutable {
    finish_round(fleet, round, burn);
    return judge_lap(burn);
  };
}

stage::Stage burn_stage() {
  const auto why_idle = [](const stage::Context& context) -> std::optional<std::string> {
    if (context.options.find<stage::Terms>()) return std::nullopt;
    return "only an acceptance burns its hosts";
  };
  const auto is_finished = [](const stage::Context&, const Evidence& evidence) {
    return std::ranges::count(records_of<stage::Examination>(evidence), "burn",
                              &stage::Examination::stage) > 0;
  };
  return {.name = "burn",
          .why_idle = why_idle,
          .is_finished = is_finished,
          .run = run_burn_stage,
          .preview = preview_burn_stage,
          .watching = {.traffic = false},
          .command = burn_worker_command,
          .host_tasks = burn_tasks};
}

}  // namespace shakedown::burn
