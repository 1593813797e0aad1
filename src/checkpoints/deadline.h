#pragma once

#include "checkpoints/options.h"
#include "checkpoints/site.h"
#include "checkpoints/worker.h"

// Times are seconds since 1970.
namespace shakedown::checkpoints {

// When the hosts begin to be taken away.
struct Reclaiming {
  double at_s = 0;
  // "the Slurm allocation ends".
  std::string what;
  bool is_notice = false;
};
SHAKEDOWN_FIELDS(Reclaiming, at_s, what, is_notice)

// Each throws a bad-input Error without a place, and returns its argument.
std::string checked_deadline(const std::string& text);
std::string checked_block(const std::string& text);
// "USR1", "SIGTERM" or a number; none that cannot be caught.
int parse_signal(const std::string& text);

// The earliest that the options name, asking Slurm or AWS where they say so. A duration counts
// from `began_s`.
std::optional<Reclaiming> planned_reclaiming(const DeadlineOptions& options, double began_s);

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
  void plan_from(double began_s);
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
  // It is time for the last checkpoint: if the job ends now, it is not started again.
  bool closing() const { return closing_; }
  // The last checkpoint is safe, or the reclaiming begins.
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
