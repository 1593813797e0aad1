#include "cli/commands.h"

#include "checkpoints/commands.h"
#include "cloud/commands.h"
#include "collective/commands.h"
#include "fleet/agent/commands.h"
#include "imports/commands.h"
#include "inspect/commands.h"
#include "lab/commands.h"
#include "pilot/commands.h"
#include "place/commands.h"
#include "plan/commands.h"
#include "report/commands.h"
#include "stages/collectives/commands.h"
#include "stages/net/commands.h"
#include "stages/preflight/commands.h"
#include "stages/storage/commands.h"
#include "stages/transport/commands.h"
#include "supervise/commands.h"

namespace shakedown::cli {

std::vector<Command> all_commands() {
  // clang-format off
  return {
      pilot::demo_command(),
      pilot::demo_in_lab_command(),
      pilot::init_command(),
      pilot::pilot_command(),
      preflight::preflight_command(),
      net::net_command(),
      imports::verdict_command(),
      collectives::collectives_command(),
      pilot::supervise_command(),
      pilot::supervise_sbatch_command(),
      supervise::supervise_stop_command(),
      pilot::drill_command(),
      storage::storage_command(),
      place::place_command(),
      inspect::inspect_command(),
      inspect::trace_command(),
      transport::transport_command(),
      place::place_verify_command(),
      agent::agent_command(),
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
      plan::plan_cost_command(),
      plan::plan_allreduce_command(),
      plan::plan_step_command(),
      plan::plan_checkpoint_command(),
      plan::plan_spares_command(),
      plan::plan_block_command(),
      cloud::capacity_find_command(),
      cloud::capacity_buy_command(),
      cloud::capacity_launch_command(),
      cloud::capacity_status_command(),
      lab::lab_command(),
      lab::lab_exec_command(),
      lab::lab_kill_command(),
      lab::lab_freeze_command(),
      lab::lab_cut_command(),
      lab::lab_traffic_command(),
  };
  // clang-format on
}

}  // namespace shakedown::cli
