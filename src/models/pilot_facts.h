#pragma once

#include <optional>
#include <string>

#include "models/step.h"
#include "records/evidence.h"

// What a pilot measured, in the planners' terms. Each is empty where the pilot did not get to it.
namespace shakedown::models {

const CollectiveSweep* sweep_of(const Evidence& evidence, const std::string& placement);
// The slowest direction between any two of the candidate's zones.
std::optional<ZoneLink> measured_zone_link(const Evidence& evidence);

constexpr double assumed_socket_bytes_per_s = 100e9 / 8;
// What a host gets over TCP inside a zone, if the net stage shows it to be far below `fabric`,
// which is then no socket.
std::optional<double> measured_socket_bytes_per_s(const Evidence& evidence, const Fabric& fabric);
// Of a sweep on the hosts of one zone.
std::optional<SweepFit> fit_of_one_zone(const Evidence& evidence);

struct MeasuredStep {
  // The median over the runs without a failure, of each run's median.
  double step_s = 0;
  Range runs_s;
  int hosts = 0;
  int zones = 1;
  int ranks = 0;
  std::optional<double> tokens;
  Settings settings;
};

std::optional<MeasuredStep> measured_step(const Evidence& evidence, const std::string& placement);

// The candidate's median pause after each step whose number is a multiple of `every`.
std::optional<double> measured_checkpoint_pause_s(const Evidence& evidence, int every);

// The pilot's step, as the start of a plan for `hosts`.
StepAnchor anchor_of(const Evidence& evidence, const MeasuredStep& pilot, int hosts,
                     const Workload& work, const Fabric& fabric);

// The job's throughput on other hosts, as a multiple of what the placement reached. It is by the
// step model, with each host keeping its work. Nothing where the pilot did not measure what the
// model needs: the job's calls, a sweep in one zone and, for several zones, their link.
std::optional<Outlook> modelled_speedup(const Evidence& evidence, const std::string& placement,
                                        int hosts, int zones);

struct MeasuredRestart {
  // From the fault until work begins again, without the image pull. Steps that are done again are
  // left out too, since the goodput's model counts those itself.
  double restart_s = 0;
  // Unknown where no host was prepared.
  std::optional<double> image_pull_s;
  bool loaded_a_checkpoint = false;
};

// The candidate's last drill, if it recovered.
std::optional<MeasuredRestart> drilled_restart(const Evidence& evidence);

}  // namespace shakedown::models
