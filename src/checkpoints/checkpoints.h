#pragma once

#include "checkpoints/asker.h"
#include "checkpoints/deadline.h"
#include "document/document.h"

namespace shakedown::checkpoints {

struct CheckpointOutcome {
  CheckpointSummary summary;
  // The same, for people.
  Lines text;
  // The last checkpoint is not durable though it should be, or the deadline was missed.
  std::optional<Error> failure;
};

// What a supervisor that is started again takes over.
struct CheckpointMemory {
  WriteTimes times;
  std::optional<Seconds> longest_copy;
  // A deadline that was given as a duration, and since when it counts.
  std::optional<std::string> deadline;
  double began_s = 0;
};
SHAKEDOWN_FIELDS(CheckpointMemory, times, longest_copy, deadline, began_s)

// A job's checkpoints, their durable copies and its deadline. Threads and agents of its own do the
// work, so only the constructor and finish() ever wait.
class Checkpoints {
 public:
  // Keeps what a restarted supervisor needs in `out`. Throws if the options cannot work.
  Checkpoints(CheckpointOptions options, const fleet::Launcher& launcher, Hosts hosts,
              const os::Path& out);

  const std::string& folder() const { return options_.folder; }
  JournalEvents take_notes() { return notes_.take(); }

  // Before every start, once the job's processes are gone: looks afresh, and restores from durable
  // storage what is missing. With `did_not_load`, falls back to the checkpoint before.
  void prepare_start(const Hosts& hosts, bool did_not_load);
  // Given once, when that is done. Throws if a start would lose work, or could save none.
  std::optional<ResumePoint> take_resume_point();

  // At least every 0.2 s, in every state. A job that runs without prepare_start() is taken over as
  // it is. Returns a signal, if the agents are to send one by their task "signal_trainers".
  std::optional<int> poll(const JobProgress& job);
  const DeadlineGuard& guard() const { return guard_; }
  // One is being written, and has not stalled: no step is due.
  bool writing() const { return watcher_.excuses_silence() || asker_.awaits_first_sign(); }
  // The folder is full or read-only, so a failure of the job is no host's fault.
  std::optional<Error> folder_fault() const { return watcher_.fault(); }

  // Once the job is gone for good. Waits for the newest checkpoint's copy, unless `hurry`. Puts
  // back what was set aside in vain.
  CheckpointOutcome finish(bool hurry, const std::function<bool()>& interrupted);

 private:
  void remember() const;
  void take_writes();
  void see_progress(const JobProgress& now);
  void warn_if_nothing_is_saved();
  std::optional<IntervalAdvice> report_interval();
  GuardFacts facts_for_guard() const;

  // finish.cpp
  void look_a_last_time(bool ended_well, const os::Deadline& patience,
                        const std::function<bool()>& interrupted);
  void await_copy(const os::Deadline& patience, const std::function<bool()>& interrupted) const;
  // The job has made a step, or may have.
  bool has_worked() const { return last_step_ || asker_.asked_for_the_last(); }
  void account_for_empty_store(bool hurry, CheckpointOutcome& outcome);
  // Returns whether all that is `needed` to resume is durable.
  bool account_for_copies(const CheckpointList& needed, bool hurry, CheckpointOutcome& outcome);
  void account_for_deadline(const Reclaiming& reclaiming, bool is_safe, CheckpointOutcome& outcome);

  const CheckpointOptions options_;
  const os::Path memory_file_;
  Hosts hosts_;
  Notes notes_;
  CheckpointMemory memory_;
  Notices notices_{options_.deadline, memory_.began_s, notes_};
  DeadlineGuard guard_{options_.deadline.margin, notes_};
  std::unique_ptr<Copier> copier_;
  Watcher watcher_;
  Asker asker_{options_, watcher_, notes_};

  std::future<ResumePoint> preparing_;
  bool is_watching_ = false;
  JobProgress job_;
  Seconds started_at_{0};
  // Of any start.
  std::optional<std::int64_t> last_step_;
  int failures_at_start_ = 0;
  int written_ = 0;
  std::optional<Seconds> reported_interval_;
};

}  // namespace shakedown::checkpoints
