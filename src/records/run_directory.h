#pragma once

#include <map>
#include <string>

#include "core/json.h"
#include "os/files.h"
#include "records/evidence.h"

namespace shakedown {

// Raised only when an earlier release would misread the directory. New record types and keys
// need no new version.
constexpr int run_directory_format = 1;

// All that must stay the same for a pilot to go on, by name: "job.command", "baseline host 2".
using FrozenInputs = std::map<std::string, std::string>;

// Reads a run directory, finished or not, without changing it.
Evidence read_run_directory(const os::Path& path);

bool is_run_directory(const os::Path& path);
FrozenInputs read_frozen_inputs(const os::Path& path);
// Throws unless `path` is missing or empty, so that a run there would overwrite nothing.
void require_room_for_run(const os::Path& path);

// The one writer of a run directory. A record is on disk once add() returns.
class RunDirectory {
 public:
  static RunDirectory create(const os::Path& path, const PilotPlan& plan,
                             const FrozenInputs& inputs);
  static RunDirectory reopen(const os::Path& path);
  // Only for a change that leaves every record true.
  void replace_plan(const PilotPlan& plan, const FrozenInputs& inputs);

  const os::Path& path() const { return path_; }
  // What read_run_directory would give now.
  const Evidence& evidence() const { return evidence_; }

  // Takes the place of an earlier one.
  void add(const PreflightResult& preflight) { append("preflight", preflight); }
  void add(const NetResult& net) { append("net", net); }
  // Takes the place of an earlier sweep of the same placement.
  void add(const CollectiveSweep& sweep) { append("sweep", sweep); }
  // Each takes the place of an earlier one of the same placement.
  void add(const StorageResult& storage) { append("storage", storage); }
  void add(const DrillResult& drill) { append("drill", drill); }
  void add(const MonitorLog& log) { append("monitor", log); }
  void add(const JobRun& run) { append("run", run); }
  // Takes the place of an earlier try of the same placement.
  void add(const ZoneTry& tried) { append("zone-try", tried); }
  void add_socket_control(const JobRun& run) { append("socket-control", run); }
  void add_stopped_run(const JobRun& run) { append("stopped-run", run); }
  // Takes the place of an earlier profile of the same placement.
  void add(const JobProfile& profile) { append("profile", profile); }
  void add(const StageTraffic& sent) { append("stage-traffic", sent); }
  void add_host_products(const std::map<std::string, std::string>& products) {
    append("host-products", products);
  }
  void add(const SkippedStage& skipped) { append("skipped", skipped); }
  void add(const Gate& gate) { append("gate", gate); }
  void lift_gate() { append("gate-lifted", Json::object()); }
  // Takes the place of the policy's explanations.
  void explain(const std::map<std::string, std::string>& texts) { append("explanations", texts); }

  // For a run's raw output. The output of an attempt that was cut short keeps its own file.
  os::Path new_output_file(const std::string& placement, int repetition) const;

 private:
  RunDirectory(os::Path path, os::Descriptor lock);
  void append(const std::string& type, const Json& data);

  os::Path path_;
  os::Descriptor lock_;
  Evidence evidence_;
  os::AppendFile records_;
};

}  // namespace shakedown
