#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/json.h"
#include "records/collective.h"
#include "records/drill.h"
#include "records/job_run.h"
#include "records/monitor.h"
#include "records/net.h"
#include "records/policy.h"
#include "records/preflight.h"
#include "records/storage.h"
#include "records/trace.h"

namespace shakedown {

// What a pilot set out to compare. Written once, before anything is measured.
struct PilotPlan {
  // The recipe's text, without secrets.
  std::string recipe;
  std::optional<Placement> baseline;
  Placement candidate;
  Policy policy;
  // The runs a side at which the verdict is looked at: {3}, {3, 6} or {3, 6, 12}.
  std::vector<int> looks;
  // What the hosts are, where they are not real: "an emulated lab", "loopback".
  std::optional<std::string> stand_in;
  std::vector<std::string> warnings;
  // Imported logs have neither.
  std::optional<Tariff> tariff;
  std::optional<Decision> decision;
  // A drill was asked for and allowed, so nothing is accepted without it.
  bool drill = false;
  // No warm-up was given, so it is found from the steps.
  bool finds_warmup = false;
};
SHAKEDOWN_FIELDS(PilotPlan, recipe, baseline, candidate, policy, looks, stand_in, warnings, tariff,
                 decision, drill, finds_warmup)

// A stage that did not run, and why.
struct SkippedStage {
  std::string stage;
  std::string why;
};
SHAKEDOWN_FIELDS(SkippedStage, stage, why)

// Why a pilot stopped before the job could decide.
struct Gate {
  std::string stage;
  std::string cause;
  std::string next_step;
};
SHAKEDOWN_FIELDS(Gate, stage, cause, next_step)

// Something that a layer below the job holds against a host of one side.
struct HostDoubt {
  std::string placement;
  // A clause that names the host.
  std::string text;
  // The host was shown to be slow or broken, and is not merely suspect.
  bool is_certain = false;
  bool operator==(const HostDoubt&) const = default;
};
SHAKEDOWN_FIELDS(HostDoubt, placement, text, is_certain)

// A file that was found on one side of a comparison, other than a repetition's step log.
struct ImportedFile {  // NOLINT(bugprone-exception-escape): Json's destructor allocates.
  std::string placement;
  std::string file;
  // As `inspect` gives them. Unknown where the file was passed over.
  std::optional<std::string> kind;
  Json summary;
  std::string text;
  // Why it was passed over. Never quotes the file.
  std::optional<std::string> passed_over;
};
SHAKEDOWN_FIELDS(ImportedFile, placement, file, kind, summary, passed_over)

// A record of a type that only its stage knows. records_of() in run_directory.h reads it.
struct OwnRecord {
  std::string type;
  std::string json;
  Location where;
};

// All that is known about a comparison, from a run directory or from imported files.
struct Evidence {
  PilotPlan plan;
  std::optional<PreflightResult> preflight;
  std::optional<NetResult> net;
  std::vector<CollectiveSweep> sweeps;
  std::vector<StorageResult> storage;
  // In the order in which they ran.
  std::vector<JobRun> runs;
  std::vector<DrillResult> drills;
  std::vector<MonitorLog> monitors;
  std::vector<JobProfile> profiles;
  std::vector<ImportedFile> imported;
  std::vector<SkippedStage> skipped;
  std::optional<Gate> gate;
  std::vector<ZoneTry> zone_tries;
  // The baseline's hosts on sockets. It never counts for the verdict.
  std::optional<JobRun> socket_control;
  // Of the run that the transport gate stopped last, which is not among the runs.
  std::optional<JobRun> stopped_run;
  // A stage that was resumed has several.
  std::vector<StageTraffic> stage_traffic;
  // By host: what its firmware calls it, which on EC2 is the instance type.
  std::map<std::string, std::string> host_products;
  // From the other stages of pilots whose runs were taken over.
  std::vector<HostDoubt> adopted_doubts;
  // These are not among the fields, so that no JSON made of the evidence holds them. Nobody else
  // can tell what in them is private, and a redacted report must have none of it.
  std::vector<OwnRecord> own_records;
};
SHAKEDOWN_FIELDS(Evidence, plan, preflight, net, sweeps, storage, runs, drills, monitors, profiles,
                 imported, skipped, gate, zone_tries, socket_control, stopped_run, stage_traffic,
                 host_products, adopted_doubts)

}  // namespace shakedown
