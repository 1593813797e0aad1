#pragma once

#include "checkpoints/deadline.h"
#include "checkpoints/site.h"
#include "checkpoints/worker.h"

namespace shakedown::checkpoints {

// Keeps the time of the reclaiming up to date: listens for a preemption notice, and asks Slurm
// again, which may change a limit.
class Notices {
 public:
  // Throws if the planned time cannot be learned.
  Notices(DeadlineOptions options, double began_s, Notes& notes);
  ~Notices() { here_.cancel(); }

  std::optional<Reclaiming> earliest() const;

 private:
  Seconds listen();
  void hear(double at_s);
  void look_for_file(const std::string& path);

  DeadlineOptions options_;
  Notes& notes_;
  Site here_;
  Guarded<std::optional<Reclaiming>> planned_;
  Guarded<std::optional<Reclaiming>> noticed_;
  const double listening_since_s_ = os::wall_clock_s();
  os::Deadline next_command_{Seconds{0}};
  os::Deadline next_slurm_;
  Worker worker_;
};

}  // namespace shakedown::checkpoints
