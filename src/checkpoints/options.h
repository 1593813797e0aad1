#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"

namespace shakedown::checkpoints {

// How a job is asked for a checkpoint. Every way that is set is used.
struct CheckpointRequest {
  std::optional<std::string> file;
  std::optional<int> signal;
  // For a shell.
  std::optional<std::string> command;

  bool possible() const { return file || signal || command; }
};

struct DurableOptions {
  // "s3://bucket/prefix", rclone's "remote:path", or a folder.
  std::string url;
  // "aws" or "rclone". Empty: by the form of the URL.
  std::string tool;
  // For every call of the tool, such as --endpoint-url.
  std::vector<std::string> arguments;
  // Its copies are this job's, whichever job made them.
  bool claim = false;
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

struct CheckpointOptions {
  // Empty: the job has none.
  std::string folder;
  // Where the folder is looked at: "here", "hosts" or "auto".
  std::string seen_from = "auto";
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
  std::optional<DurableOptions> durable;
  DeadlineOptions deadline;
  JobIdentity job;
  // Their durable copies are not restored.
  std::vector<SpoiledSaves> spoiled;
};

}  // namespace shakedown::checkpoints
