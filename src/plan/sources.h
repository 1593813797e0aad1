#pragma once

#include <optional>
#include <vector>

#include "core/hardware.h"
#include "models/checkpoint.h"
#include "models/network.h"
#include "plan/inputs.h"
#include "records/fault_trace.h"

// The inputs that several planners share, each from flags, a file or the run directory.
namespace shakedown::plan {

constexpr models::Range plan_host_counts{1, 1e6};
constexpr models::Range plan_rates{1e3, 1e15};
constexpr models::Range plan_sizes{1, 1e17};
constexpr models::Range plan_times{1e-3, 3e9};
constexpr models::Range plan_waits{0, 30 * models::day_s};

// faults.cpp

// In Llama 3's training.
constexpr double usual_faults_per_1000_host_days = 3.8;

struct FleetTrace {
  FaultTrace trace;
  int fleet_hosts = 0;
};

// --hosts, the fault rate, and the fleet behind fault_trace_option().
std::vector<PlanFlag> fault_flags();
Option fault_trace_option();
// For a job on `hosts`.
std::optional<FleetTrace> read_fleet_trace(PlanInputs& inputs, int hosts);

// fault_flags(), and those of the checkpoint, the MTBF and the restart.
std::vector<PlanFlag> recovery_flags();
std::optional<double> read_checkpoint_size(PlanInputs& inputs);
// Assumes `fallback` where nothing gives the time; without one that is an error.
Seconds read_write_time(PlanInputs& inputs, std::optional<Seconds> fallback = {});
models::Recovery read_recovery(PlanInputs& inputs, Seconds write);

// journal.cpp

Option journal_option();
// From journal_option(), or from a supervisor's folder in the place of RUN_DIR.
std::optional<models::Mtbf> read_supervised_mtbf(PlanInputs& inputs);

// network.cpp

// Those of the hosts' network and of the link between zones.
std::vector<PlanFlag> network_flags();
Option instance_type_option();
std::optional<InstanceType> read_instance_type(PlanInputs& inputs);
// Of the catalogue's accelerator in `type`, times `factor`.
std::optional<Found> listed(const std::optional<InstanceType>& type,
                            std::optional<double> Accelerator::*figure, double factor);
int read_gpus_per_host(PlanInputs& inputs, const std::optional<InstanceType>& type);
// The accelerators' own link, derated as the network is.
double read_fast_link(PlanInputs& inputs, const std::optional<InstanceType>& type);
// From the makers' figures, or from `fit` wherever no flag overrules it.
models::Fabric read_fabric(PlanInputs& inputs, const std::optional<InstanceType>& type,
                           const std::optional<models::SweepFit>& fit);
bool has_link_flags(const PlanInputs& inputs);
// What the flags leave out comes from the pilot.
models::ZoneLink read_zone_link(PlanInputs& inputs);
// Two where only a link's flags say that there are several.
int read_zones(PlanInputs& inputs, int hosts);

}  // namespace shakedown::plan
