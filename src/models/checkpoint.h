#pragma once

#include <functional>
#include <optional>

#include "models/faults.h"

namespace shakedown::models {

// What checkpoints and interruptions cost a job.
struct Recovery {
  Seconds write{0};
  // How long training stands still for a checkpoint: all of the write, unless it is asynchronous.
  Seconds stall{0};
  Mtbf mtbf;
  Seconds restart{0};
  Seconds image_pull{0};
  // The work between checkpoints, where the user has chosen it.
  std::optional<Seconds> chosen_interval;

  Seconds young_interval() const;
  Seconds daly_interval() const;
  // The chosen one or Daly's, but never so short that writes would overlap.
  Seconds interval() const;
  // The share of wall time that is useful work.
  double goodput() const;
  // The chance that `work` of useful work is done within `window`.
  double chance_to_finish(Seconds work, Seconds window) const;
  // The figure at both ends of the MTBF's range, with the interval kept.
  std::optional<Range> range_of(const std::function<double(const Recovery&)>& figure) const;
};

}  // namespace shakedown::models
