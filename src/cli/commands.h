#pragma once

#include <vector>

#include "cli/command.h"

// Each is defined in the file of its name under commands/.
namespace shakedown::cli {

Command demo_command();
Command demo_in_lab_command();
Command init_command();
Command pilot_command();
Command report_command();
Command checkpoints_command();
Command drift_command();
Command schema_command();
Command completion_command();

// Every command, in the order of the help.
std::vector<Command> all_commands();

Command preflight_command();
Command net_command();
Command trace_command();
Command place_verify_command();
Command verdict_command();
Command supervise_command();
Command supervise_sbatch_command();
Command supervise_stop_command();
Command drill_command();
Command collectives_command();
Command storage_command();
Command place_command();
Command inspect_command();
Command transport_command();
Command plan_command();
Command plan_allreduce_command();
Command plan_step_command();
Command plan_checkpoint_command();
Command plan_spares_command();
Command plan_block_command();
Command agent_command();
Command keep_command();
Command nccl_worker_command();
Command escort_command();
Command follow_command();
Command plan_cost_command();
Command capacity_find_command();
Command capacity_buy_command();
Command capacity_launch_command();
Command capacity_status_command();
Command lab_command();
Command lab_exec_command();
Command lab_kill_command();
Command lab_freeze_command();
Command lab_cut_command();
Command lab_traffic_command();

}  // namespace shakedown::cli
