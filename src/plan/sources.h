#pragma once

#include "models/checkpoint.h"
#include "models/step.h"
#include "plan/inputs.h"
#include "records/fault_trace.h"

// The inputs that several planners share, each from flags, a file or the run directory.
namespace shakedown::plan {

constexpr Range plan_host_counts{1, 1e6};
constexpr Range plan_rates{1e3, 1e15};
constexpr Range plan_sizes{1, 1e17};
constexpr Range plan_times{1e-3, 3e9};
constexpr Range plan_waits{0, 30 * models::day_s};
constexpr Range plan_repairs{1, 365 * models::day_s};
constexpr Range plan_shares{0.001, 1};

// faults.cpp

// In 1,000 host-days.
inline const Found usual_fault_rate = assumed(3.8, "as in Llama 3's training");
inline const PlanFlag parameters_flag{
    "--parameters", Unit::number, {1e3, 1e15}, "The model's parameters, such as 70e9"};
inline const Option fault_trace_option{"--fault-trace", "FILE",
                                       "A fleet's faults, as fault_start and fault_end events"};
inline const Option journal_option{
    "--journal", "DIR", "A supervised job's folder or journal, for its rate of failures"};

struct FleetTrace {
  FaultTrace trace;
  int hosts = 0;
};

// --hosts, the fault rate, and the fleet behind the trace.
PlanFlags fault_flags();
// For a job on `hosts`. Makes its rate known to `inputs`, and its mean repair if any fault ended.
std::optional<FleetTrace> read_fleet_trace(PlanInputs& inputs, int hosts);

// fault_flags(), and those of the checkpoint, the MTBF and the restart.
PlanFlags recovery_flags();
std::optional<double> read_checkpoint_size(PlanInputs& inputs);
// Assumes `fallback` where nothing gives the time; without one that is an error.
Seconds read_write_time(PlanInputs& inputs, std::optional<Seconds> fallback = {});
models::Recovery read_recovery(PlanInputs& inputs, Seconds write);

// network.cpp

inline const PlanFlag zones_flag{
    "--zones", Unit::count, {1, 100}, "How many zones the hosts are spread over", "1"};
inline const Option instance_type_option{"--instance-type", "TYPE",
                                         "Take the makers' figures for it, such as p5.48xlarge"};

// Those of the hosts' network and of the link between zones.
PlanFlags network_flags();
// Makes the makers' figures known to `inputs`.
void read_instance_type(PlanInputs& inputs);
// The accelerators' own link, derated as the network is.
double read_fast_link(PlanInputs& inputs);
// From the makers' figures, or from `fit` wherever no flag overrules it.
models::Fabric read_fabric(PlanInputs& inputs, const std::optional<models::SweepFit>& fit);
bool has_link_flags(const PlanInputs& inputs);
// What the flags leave out comes from the pilot.
models::ZoneLink read_zone_link(PlanInputs& inputs);
// Two where only a link's flags say that there are several.
int read_zones(PlanInputs& inputs, int hosts);

// workload.cpp

// What a step does, in the plan and in the pilot that it starts from.
struct PlannedWorkload {
  models::Workload planned;
  models::Workload piloted;
  // What spanned the pilot's zones.
  models::Dimension piloted_span = models::Dimension::data;
  std::optional<double> tokens_per_step;
};

PlanFlags workload_flags();

// From the model's shape, from --bytes, or from the recipe's step replay.
PlannedWorkload read_workload(PlanInputs& inputs, int hosts,
                              const std::optional<models::MeasuredStep>& pilot);

}  // namespace shakedown::plan
