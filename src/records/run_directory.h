#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/record_json.h"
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

// A stage's own record has fields, and a type that no other record has:
//
//   static constexpr const char* record_type = "burn";
template <typename T>
concept IsOwnRecord = HasFields<T> && std::is_convertible_v<decltype(T::record_type), std::string>;

// Throws an Error with the record's line if `read` finds it damaged.
void read_own_record(const OwnRecord& record, const std::function<void(const Json&)>& read);

// In the order in which they were added.
template <IsOwnRecord Record>
std::vector<Record> records_of(const Evidence& evidence) {
  std::vector<Record> records;
  for (const OwnRecord& own : evidence.own_records) {
    if (own.type != Record::record_type) continue;
    read_own_record(own, [&](const Json& json) { read_json(json, records.emplace_back()); });
  }
  return records;
}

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

  template <IsOwnRecord Record>
  void add(const Record& record) {
    append(Record::record_type, record);
  }

  // The records that the verdict shares. Each of these two takes the place of an earlier one.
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
  void lift_gate() { append("gate-lifted", std::map<std::string, std::string>{}); }
  // Takes the place of the policy's explanations.
  void explain(const std::map<std::string, std::string>& texts) { append("explanations", texts); }

  // For a run's raw output. The output of an attempt that was cut short keeps its own file.
  os::Path new_output_file(const std::string& placement, int repetition) const;

 private:
  RunDirectory(os::Path path, os::Descriptor lock);
  template <typename Record>
  void append(const std::string& type, const Record& record) {
    append_json(type, [&](Json& json) { write_json(json, record); });
  }
  void append_json(const std::string& type, const std::function<void(Json&)>& write);

  os::Path path_;
  os::Descriptor lock_;
  Evidence evidence_;
  os::AppendFile records_;
};

}  // namespace shakedown
