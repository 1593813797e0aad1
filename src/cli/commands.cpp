#include "cli/commands.h"

#include <algorithm>
#include <iterator>

#include "capacity/commands.h"
#include "checkpoints/commands.h"
#include "checkpoints/host/tasks.h"
#include "collective/commands.h"
#include "fleet/agent/commands.h"
#include "imports/commands.h"
#include "inspect/commands.h"
#include "job/host/tasks.h"
#include "lab/commands.h"
#include "pilot/commands.h"
#include "place/commands.h"
#include "plan/commands.h"
#include "report/commands.h"
#include "stages/all/table.h"
#include "supervise/commands.h"

namespace shakedown::cli {
namespace {

agent::Tasks host_tasks() {
  agent::Tasks tasks = job::supervisor_tasks();
  tasks.merge(checkpoints::checkpoint_tasks());
  for (const stage::Stage& stage : stages::all()) {
    if (stage.host_tasks != nullptr) tasks.merge(stage.host_tasks());
  }
  return tasks;
}

}  // namespace

std::vector<Command> all_commands() {
  // clang-format off
  std::vector<Command> commands = {
      pilot::demo_command(),
      pilot::demo_in_lab_command(),
      pilot::init_command(),
      pilot::pilot_command(),
  };
  for (const stage::Stage& stage : stages::all()) {
    if (stage.command != nullptr) commands.push_back(stage.command());
  }
  commands.insert(commands.end(), {
      imports::verdict_command(),
      pilot::supervise_command(),
      pilot::supervise_sbatch_command(),
      supervise::supervise_stop_command(),
      pilot::drill_command(),
      place::place_command(),
      inspect::inspect_command(),
      inspect::trace_command(),
      place::place_verify_command(),
      agent::agent_command(host_tasks()),
      agent::keep_command(),
      collective::nccl_worker_command(),
      collective::escort_command(),
      agent::follow_command(),
      report::report_command(),
      checkpoints::checkpoints_command(),
      pilot::drift_command(),
      completion_command(),
      schema_command(),
      plan::plan_command(),
      capacity::capacity_find_command(),
      capacity::capacity_buy_command(),
      capacity::capacity_launch_command(),
      capacity::capacity_status_command(),
      lab::lab_command(),
      lab::lab_exec_command(),
      lab::lab_kill_command(),
      lab::lab_freeze_command(),
      lab::lab_cut_command(),
      lab::lab_traffic_command(),
  });
  // clang-format on
  const auto after_plan = std::ranges::find(commands, "plan", &Command::name) + 1;
  std::ranges::move(plan::planner_commands(), std::inserter(commands, after_plan));
  return commands;
}

}  // namespace shakedown::cli
