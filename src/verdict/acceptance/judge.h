#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/evidence.h"
#include "records/verdict.h"
#include "stage/examination.h"
#include "stage/terms.h"

namespace shakedown::acceptance {

// First, what the run directory of an acceptance holds besides a pilot's records.

// The stages' names in their Examinations.
inline const std::string gate_stage_name = "preflight";
inline const std::string burn_stage_name = "burn";
inline const std::string fabric_stage_name = "fabric";
inline const std::string soak_stage_name = "soak";
// After a stage's name, for the hosts that were lost during it.
inline const std::string losses_suffix = "-losses";
// Holds the figures of the hosts that were not measured again.
inline const std::string earlier_stage_name = "earlier";

// A device that an earlier acceptance found at fault, under its host's name then.
struct BadDevice {
  stage::DeviceIdentity identity;
  stage::Finding finding;
};
SHAKEDOWN_FIELDS(BadDevice, identity, finding)

// What the cluster is held to. It is written first, and again once the hosts have said what they
// are.
struct Agreement {
  static constexpr const char* record_type = "acceptance";

  stage::Terms terms;
  std::optional<std::string> instance_type;
  // Of the expected figures. Empty where the table knows neither the type nor the GPU.
  std::vector<std::string> sources;
  std::optional<Seconds> soak;
  bool has_job = false;
  std::map<std::string, std::string> instance_ids;
  // The earlier acceptance, and the hosts whose pass is taken over from it.
  std::optional<std::string> after;
  std::vector<std::string> carried_over;
  std::vector<BadDevice> bad_devices;
};
SHAKEDOWN_FIELDS(Agreement, terms, instance_type, sources, soak, has_job, instance_ids, after,
                 carried_over, bad_devices)

struct SoakLap {
  static constexpr const char* record_type = "soak-lap";

  Seconds length{};
  // The hosts that bore both loads, and those that should have and did not.
  std::size_t loaded = 0;
  std::vector<std::string> idle;
  std::vector<stage::Finding> findings;
  std::vector<stage::Unchecked> unchecked;
};
SHAKEDOWN_FIELDS(SoakLap, length, loaded, idle, findings, unchecked)

// Nothing for a pilot.
std::optional<Agreement> agreement_in(const Evidence& evidence);
bool has_examination(const Evidence& evidence, const std::string& stage);

struct JudgedHost {
  std::string name;
  HealthState state = HealthState::unchecked;
  std::vector<CheckResult> checks;
  std::optional<std::string> zone;
  std::optional<std::string> instance_id;
  std::vector<stage::DeviceIdentity> devices;
  std::vector<stage::Figure> figures;

  bool is_good() const { return state == HealthState::pass || state == HealthState::warn; }
};
SHAKEDOWN_FIELDS(JudgedHost, name, state, checks, zone, instance_id, devices, figures)

struct SoakSummary {
  Seconds length{};
  double host_hours = 0;
  // A device counts once for each lap and kind of fault.
  std::size_t faults = 0;
  // Where there was none: any rate above this would have shown one, 19 times in 20.
  std::optional<double> excluded_faults_per_1000_host_days;
};
SHAKEDOWN_FIELDS(SoakSummary, length, host_hours, faults, excluded_faults_per_1000_host_days)

struct JobSummary {
  WorkUnit work_unit = WorkUnit::steps;
  Flat<SideSummary> summary;
};
SHAKEDOWN_FIELDS(JobSummary, work_unit, summary)

// The JSON of `accept`, and what the terminal, the report and the claim show.
struct JudgedCluster {
  Outcome verdict = Outcome::inconclusive;
  // In rank order.
  std::vector<JudgedHost> hosts;
  // The confirmed ones first.
  std::vector<stage::Finding> findings;
  // `gaps` as sentences. Those that stand in the way of an accept come first.
  std::vector<std::string> unchecked;
  std::vector<stage::Unchecked> gaps;
  // Of groups of hosts.
  std::vector<stage::Figure> figures;
  stage::Terms terms;
  std::optional<std::string> instance_type;
  std::optional<SoakSummary> soak;
  std::optional<JobSummary> job;
  // Why it stopped early.
  std::optional<Gate> gate;
  std::vector<std::string> warnings;
  // Absolute paths, where the files were written.
  Sometimes<std::string> report;
  Sometimes<std::string> claim;
  Sometimes<std::string> good_hosts;
  Agreement agreement;

  const JudgedHost* find(const std::string& host) const;
  std::size_t failed_runs() const;
  bool has_confirmed_fault() const { return !findings.empty() && findings.front().confirmed; }
};
SHAKEDOWN_FIELDS(JudgedCluster, verdict, hosts, findings, unchecked, gaps, figures, terms,
                 instance_type, soak, job, gate, warnings, report, claim, good_hosts)

// `evidence` must hold an Agreement.
JudgedCluster judge_cluster(const Evidence& evidence);

// "gpu7, GPU 3", "switch leaf2" or "all 64 hosts".
std::string culprit_of(const stage::Finding& finding);

// What an acceptance did not see. Silence is never a pass, so this goes by the records that should
// be there, and not only by what the stages own up to. Like ones are joined, and the essential ones
// come first. `judged` has its findings and job.
std::vector<stage::Unchecked> gaps_in(const Evidence& evidence, const JudgedCluster& judged);

}  // namespace shakedown::acceptance
