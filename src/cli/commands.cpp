#include "cli/commands.h"

#include <algorithm>
#include <iterator>

#include "accept/commands.h"
#include "capacity/commands.h"
#include "checkpoints/commands.h"
#include "checkpoints/host/tasks.h"
#include "collective/commands.h"
#include "compare/commands.h"
#include "diagnose/commands.h"
#include "fleet/agent/commands.h"
#include "fleet/kubernetes/command.h"
#include "fleet/slurm.h"
#include "imports/commands.h"
#include "inspect/commands.h"
#include "job/host/tasks.h"
#include "lab/commands.h"
#include "pilot/commands.h"
#include "place/commands.h"
#include "plan/commands.h"
#include "report/commands.h"
#include "stages/all/table.h"
#include "status/commands.h"
#include "supervise/commands.h"
#include "tune/commands.h"

namespace shakedown::cli {
namespace {

agent::Tasks host_tasks() {
  agent::Tasks tasks = job::supervisor_tasks();
  tasks.merge(checkpoints::checkpoint_tasks());
  tasks.merge(diagnose::diagnose_tasks());
  for (const stage::Stage& stage : stages::all()) {
    if (stage.host_tasks != nullptr) tasks.merge(stage.host_tasks());
  }
  return tasks;
}

std::vector<Command> stage_commands(bool internal) {
  std::vector<Command> commands;
  for (const stage::Stage& stage : stages::all()) {
    if (stage.command != nullptr) commands.push_back(stage.command());
  }
  std::erase_if(commands, [&](const Command& command) { return command.internal != internal; });
  return commands;
}

std::vector<Command> joined(std::initializer_list<std::vector<Command>> parts) {
  std::vector<Command> all;
  for (const std::vector<Command>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace

// clang-format off
std::vector<CommandGroup> command_groups() {
  return {
      {"Is this cluster what I am paying for?", joined({{acceptance::accept_command()}, stage_commands(false)})},
      {"Is this placement as good as that one, and can it be made so?", {
          pilot::init_command(),
          pilot::pilot_command(),
          imports::verdict_command(),
          tune::tune_command(),
          compare::compare_command(),
          pilot::drill_command(),
          pilot::drift_command(),
          report::report_command(),
      }},
      {"What should I buy?", joined({{plan::plan_command()}, plan::planner_commands(), {
          capacity::capacity_find_command(),
          capacity::capacity_buy_command(),
          capacity::capacity_launch_command(),
          capacity::capacity_status_command(),
      }})},
      {"In what order do the ranks go?", {
          place::place_command(),
          place::place_verify_command(),
      }},
      {"Is my job alive, and who is at fault if not?", {
          pilot::supervise_command(),
          status::status_command(),
          diagnose::diagnose_command(),
          pilot::supervise_sbatch_command(),
          supervise::supervise_stop_command(),
          checkpoints::checkpoints_command(),
          inspect::trace_command(),
      }},
      {"Try it on this machine", joined({{pilot::demo_command()}, lab::lab_commands()})},
      {"Files, manifests and shells", {
          inspect::inspect_command(),
          kubernetes::kubernetes_command(),
          schema_command(),
          completion_command(),
      }},
  };
}

std::vector<Command> all_commands() {
  std::vector<Command> commands = joined({stage_commands(true), {
      agent::agent_command(host_tasks()),
      agent::keep_command(),
      agent::follow_command(),
      fleet::slurm_hosts_command(),
      collective::nccl_worker_command(),
      collective::escort_command(),
      pilot::demo_in_lab_command(),
      manual_command(),
  }});
  for (CommandGroup& group : command_groups()) {
    std::ranges::move(group.commands, std::back_inserter(commands));
  }
  return commands;
}
// clang-format on

}  // namespace shakedown::cli
