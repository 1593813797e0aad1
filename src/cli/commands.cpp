#include "cli/commands.h"

namespace shakedown::cli {

std::vector<Command> all_commands() {
  // clang-format off
  return {
      demo_command(),
      demo_in_lab_command(),
      init_command(),
      pilot_command(),
      preflight_command(),
      net_command(),
      verdict_command(),
      collectives_command(),
      supervise_command(),
      supervise_sbatch_command(),
      supervise_stop_command(),
      drill_command(),
      storage_command(),
      place_command(),
      inspect_command(),
      trace_command(),
      transport_command(),
      place_verify_command(),
      agent_command(),
      keep_command(),
      nccl_worker_command(),
      escort_command(),
      follow_command(),
      report_command(),
      checkpoints_command(),
      drift_command(),
      completion_command(),
      schema_command(),
      plan_command(),
      plan_cost_command(),
      plan_allreduce_command(),
      plan_step_command(),
      plan_checkpoint_command(),
      plan_spares_command(),
      plan_block_command(),
      capacity_find_command(),
      capacity_buy_command(),
      capacity_launch_command(),
      capacity_status_command(),
      lab_command(),
      lab_exec_command(),
      lab_kill_command(),
      lab_freeze_command(),
      lab_cut_command(),
      lab_traffic_command(),
  };
  // clang-format on
}

}  // namespace shakedown::cli
