#include "stages/burn/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "core/text.h"
#include "options/command.h"
#include "os/progress.h"
#include "stages/burn/disks.h"
#include "stages/burn/host/tasks.h"
#include "stages/burn/judge.h"

namespace shakedown::burn {
namespace {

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
