#pragma once

#include <optional>

#include "models/faults.h"
#include "models/worksheet.h"

namespace shakedown::models {

// What checkpoints and interruptions cost a job.
struct Recovery {
  double write_s = 0;
  // How long training stands still for a checkpoint: all of the write, unless it is asynchronous.
  double stall_s = 0;
  Mtbf mtbf;
  double restart_s = 0;
  double image_pull_s = 0;
  // The work between checkpoints, where the user has chosen it.
  std::optional<double> chosen_interval_s;

  double young_interval_s() const;
  double daly_interval_s() const;
  // The chosen one or Daly's, but never so short that writes would overlap.
  double interval_s() const;
  // The share of wall time that is useful work.
  double goodput() const;
  // The chance that `work_s` of useful work is done within `window_s`.
  double chance_to_finish(double work_s, double window_s) const;
  // The same job, with its interval kept, where interruptions come every `mtbf_s`.
  Recovery at_mtbf(double mtbf_s) const;
};

struct CheckpointQuestion {
  std::optional<double> size_bytes;
  Recovery recovery;
  std::optional<double> step_s;
  // Needs the size.
  std::optional<double> target_write_s;
};

void plan_checkpoint(const CheckpointQuestion& question, Worksheet& sheet);

}  // namespace shakedown::models
