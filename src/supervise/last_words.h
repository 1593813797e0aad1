#pragma once

#include <map>
#include <optional>
#include <string>

#include "fleet/fleet.h"
#include "supervise/blame.h"

namespace shakedown::supervise {

// Keeps, of all that each process prints, what would explain its end.
class LastWords {
 public:
  // Where steps are read, only a step shows that the job has got over a failure.
  enum class Stage { without_steps, stepping, done };

  // `now_s` is by the supervisor's clock.
  void hear(const fleet::OutputLine& line, double now_s, Stage stage);
  void hear_step(const fleet::OutputLine& line, double now_s);

  void add_to(fleet::ProcessId process, Casualty& casualty) const;
  // For one that exits with 0.
  bool tells_of_crash(fleet::ProcessId process) const;
  // The line by which a process said that it was told to stop.
  std::optional<std::string> eviction() const;

 private:
  struct Heard {
    fleet::OutputLine line;
    double heard_s = 0;
  };
  struct Words {
    std::string last;
    // Lines since it complained of a peer.
    std::optional<int> since_complaint;
    std::optional<Heard> failure;
    // The failure in the job's own words, rather than its launcher's.
    std::optional<Heard> reason;
    // Of a rank, by its launcher.
    std::optional<int> exit_code;
    bool is_in_ignored_traceback = false;
  };

  void outlive(Words& words, const fleet::OutputLine& line, double now_s);

  std::map<fleet::ProcessId, Words> words_;
  std::optional<Heard> eviction_;
  // The trainer has said that it is done.
  bool is_closed_ = false;
  std::string uncoloured_;
};

}  // namespace shakedown::supervise
