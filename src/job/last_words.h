#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "fleet/fleet.h"
#include "formats/steps/failure_lines.h"

namespace shakedown::job {

// What a job's last words or its exit code say has gone wrong.
enum class Trouble {
  none,
  // Storage or a service is away.
  outage,
  // A file that it loads is damaged.
  damage,
  // It was told to stop, and not by us.
  evicted,
  // Megatron doubts a result, and asks to be resumed so as to compute it again.
  rerun,
  // Megatron has found the result wrong.
  invalid_result
};
// As the journal has them.
const std::vector<std::string>& names_of(Trouble trouble);

Trouble trouble_in(const std::string& words);

// A process of the job that failed before it was told to end.
struct Casualty {
  std::string host;
  // "rank 3", "python3".
  std::string name;
  std::optional<os::ExitStatus> status;
  double at_s = 0;
  std::string last_words;
  // It spoke of a peer that went away.
  bool complained = false;
  // Its last words are an exception or the like, and not just the last that it printed.
  bool is_explained = false;
  // Where it is a launcher, and has told of a rank's.
  std::optional<int> rank_exit_code;
  Trouble trouble = Trouble::none;
};

// Keeps, of all that each process prints, what would explain its end.
class LastWords {
 public:
  // Where steps are read, only a step shows that the job has got over a failure.
  enum class Stage { without_steps, stepping, done };

  // `now_s` is by this machine's clock. Returns what the line is a sign of.
  formats::Sign hear(const fleet::OutputLine& line, double now_s, Stage stage);
  void hear_step(const fleet::OutputLine& line, double now_s);

  // The last line that was more than NCCL's chatter, as a terminal would show it.
  const std::string& last_line(fleet::ProcessId process) { return words_[process].last; }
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

}  // namespace shakedown::job
