#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/units.h"
#include "options/setting.h"

namespace shakedown::checkpoints {

// How a job is asked for a checkpoint. Every way that is set is used.
struct CheckpointRequest {
  std::optional<std::string> file;
  std::optional<int> signal;
  // For a shell.
  std::optional<std::string> command;

  bool possible() const { return file || signal || command; }
};

SHAKEDOWN_ENUM(CopyTool, aws, rclone)

struct DurableOptions {
  // "s3://bucket/prefix", rclone's "remote:path", or a folder. Empty: no copies are made.
  std::string url;
  // Unset: by the form of the URL.
  std::optional<CopyTool> tool;
  // For every call of the tool, such as --endpoint-url.
  std::vector<std::string> arguments;
  // Its copies are this job's, whichever job made them.
  bool claim = false;

  bool is_wanted() const { return !url.empty() || tool || !arguments.empty() || claim; }
};

// What a store knows its job by again. Both are empty for a copy that is made by hand.
struct JobIdentity {
  // The journal's id.
  std::string run;
  // With its settings. Only a digest of it is stored.
  std::string command;
};

struct DeadlineOptions {
  // A time, a duration or "slurm".
  std::optional<std::string> at;
  // A Capacity Block's end, or its reservation's id.
  std::optional<std::string> block;
  bool ultraserver = false;
  // How long before the reclaiming the last checkpoint is asked for. Unset: from measured times.
  std::optional<Seconds> margin;
  // A preemption notice: the file appears, the supervisor gets the signal, the command succeeds.
  std::optional<std::string> notice_file;
  std::optional<int> notice_signal;
  std::optional<std::string> notice_command;
  // From the notice to the reclaiming.
  Seconds notice_period{120};
};

// What a start saved from the step on at which its loss became NaN.
struct SpoiledSaves {
  std::int64_t first_step = 0;
  double from_s = 0;
  double until_s = 0;
};

// Where the folder is looked at.
SHAKEDOWN_ENUM(SeenFrom, here, hosts, auto_)

struct CheckpointOptions {
  // Empty: the job has none.
  std::string folder;
  SeenFrom seen_from = SeenFrom::auto_;
  // Empty: the common names.
  std::vector<std::string> markers;
  // The job renames a checkpoint into place, so whatever has its final name is finished.
  bool renamed = false;
  // How long a checkpoint may stand unchanged and still excuse the job. Unset: learned.
  std::optional<Seconds> stall_limit;
  // Save, and go on.
  CheckpointRequest request;
  // Save, and exit: for the deadline alone.
  std::optional<int> exit_signal;
  // Unset: what the write time and the failure rate call for.
  std::optional<Seconds> interval;
  // Until the job has failed often enough to tell. Unset: from the number of hosts.
  std::optional<Seconds> mtbf;
  DurableOptions durable;
  DeadlineOptions deadline;
  JobIdentity job;
  // Their durable copies are not restored.
  std::vector<SpoiledSaves> spoiled;
};

// How a finished checkpoint is known, and where its durable copy goes.
SettingList layout_settings(CheckpointOptions& options);
// Those, the folder, the ways to ask for a checkpoint, and the deadline.
SettingList settings_of(CheckpointOptions& options);
// [supervise.checkpoints]
CheckpointOptions read_checkpoints_table(const OptionValue& table);

// Throws a bad-input Error for options that contradict each other, or lack one that they need.
void check_checkpoint_options(const CheckpointOptions& options);
// Absolute, and without a slash at its end.
std::string checkpoint_path(const std::string& text);

}  // namespace shakedown::checkpoints
