#pragma once

#include "checkpoints/deadline.h"
#include "checkpoints/worker.h"

namespace shakedown::checkpoints {

struct GuardFacts {
  double now_s = 0;
  // The job is far enough to hear a request.
  bool listens = false;
  bool can_be_asked = false;
  Seconds step{0};
  // The longest so far; the copy's is 0 without durable storage.
  std::optional<Seconds> write;
  std::optional<Seconds> copy;
  // Why a checkpoint would not be written or copied.
  std::optional<std::string> obstacle;
  // A checkpoint with the work up to the request is finished, and durable if it should be.
  bool last_is_safe = false;
};

// Decides when the last checkpoint is asked for, and when the job ends. It reads no clock.
class DeadlineGuard {
 public:
  DeadlineGuard(std::optional<Seconds> margin, Notes& notes) : margin_(margin), notes_(notes) {}

  void expect(const Reclaiming& reclaiming, double now_s);
  // True once: ask for the last checkpoint now.
  bool update(const GuardFacts& facts);

  const std::optional<Reclaiming>& reclaiming() const { return reclaiming_; }
  bool closing() const { return closing_; }
  bool should_stop() const { return stop_; }

 private:
  Seconds margin_for(const GuardFacts& facts) const;
  void warn_if_at_risk(const GuardFacts& facts, Seconds left);

  std::optional<Seconds> margin_;
  Notes& notes_;
  std::optional<Reclaiming> reclaiming_;
  Seconds first_left_{0};
  bool closing_ = false;
  bool asked_ = false;
  bool stop_ = false;
  bool warned_of_time_ = false;
  bool warned_of_obstacle_ = false;
};

}  // namespace shakedown::checkpoints
