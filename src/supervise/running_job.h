#pragma once

#include <set>
#include <utility>

#include "fleet/agent/job_sentry.h"
#include "job/job.h"
#include "job/last_words.h"
#include "job/step_clock/live_steps.h"
#include "supervise/announcer.h"
#include "supervise/blame.h"
#include "supervise/divergence.h"
#include "supervise/journal_writer.h"
#include "supervise/pace.h"
#include "supervise/saved_output.h"
#include "supervise/slow_watch.h"
#include "supervise/spool.h"

namespace shakedown::supervise {

// One start of the job, watched through its output and through the agents.
class RunningJob {
 public:
  // Starts it. The journal's last attempt is this one, and gives its mark and output file.
  RunningJob(fleet::Fleet& fleet, const Assignment& assignment, const JournalWriter& journal,
             Announcer& announcer, job::Start start);

  // For a start that is adopted.
  void recall(const SavedOutput& saved);

  // Waits for news, at most until the deadline. Returns the steps among them.
  std::vector<StepRecord> listen(const os::Deadline& deadline);
  // The `stopped` event, once this start is over by itself.
  std::optional<JournalEvent> end();
  // That of a hang, if nothing changes for as long as `ahead`.
  std::optional<JournalEvent> hang(Seconds ahead) const;
  JournalEvent stopped_event(StopCause cause, std::string text, StopDetails details = {},
                             std::optional<std::string> host = std::nullopt) const;

  // Others may be about to fall, and tell more of who was first.
  bool may_say_more(Seconds since_end, bool is_repeated) const;
  // `stopped` maps hosts to a process that was found stopped there.
  Symptoms symptoms(const std::map<std::string, std::string>& stopped) const;
  // Once the agents have been told to kill it: waits for the confirmations and the last lines.
  void collect_remains();

  std::string mark_on(const std::string& host) const { return job_.mark_on(host); }
  std::optional<std::int64_t> last_step() const { return last_step_; }
  std::optional<std::int64_t> total_steps() const { return log().total_steps; }
  // True once, when the steps told of so far have turned out to be some other progress bar's.
  bool first_step_is_new() { return std::exchange(first_step_is_new_, false); }
  Pace& pace() { return pace_; }
  SlowWatch& slow_watch() { return slow_watch_; }
  std::string why_no_steps() const { return job_.output().reader().shortcoming().value_or(""); }
  // With `at_end`, or once there is too much of it, what the file does not take goes to standard
  // error.
  void save_output(bool at_end = false);
  // The network between its hosts, where NCCL has named it.
  std::optional<std::string> transport() const;
  std::vector<TransportFault> transport_faults() const { return job_.transport().proof().faults; }

 private:
  struct Fallen {
    Casualty casualty;
    std::optional<fleet::ProcessId> speaker;
  };

  void take_line(const std::string& host, const fleet::OutputLine& line, const job::StepNews& news);
  job::LastWords::Stage stage(bool has_stepped) const;
  bool has_missed_last_save() const;
  void take_end(const std::string& host, const fleet::ProcessEnd& end);
  void hear_from_sentries();
  void take_news(const std::string& host, const agent::JobNews& news);
  Casualty with_last_words(const Fallen& fallen) const;
  // Once every command has exited with 0.
  std::optional<JournalEvent> clean_end();
  bool has_taken_last_step() const;
  const StepLog& log() const { return job_.output().log(); }

  fleet::Fleet& fleet_;
  const Assignment& assignment_;
  const JournalWriter& journal_;
  Announcer& announcer_;
  Pace pace_;
  Spool output_file_;
  job::Job job_;
  SlowWatch slow_watch_{fleet_, job_, assignment_.options.slow_for};
  job::LiveSteps steps_{job_.output()};
  job::LastWords words_;
  std::map<std::string, fleet::RequestId> sentries_;

  bool has_misread_ = false;
  // Since the last listen().
  std::vector<StepRecord> new_steps_;
  std::optional<std::int64_t> last_step_;
  // Those that say something of their host, and the one that ended the job.
  std::vector<Fallen> fallen_;
  std::optional<Fallen> crash_;
  // A command behind a `tee` that has failed since the last step.
  std::optional<Fallen> hidden_crash_;
  std::set<std::string> hosts_with_tee_;
  std::optional<os::Deadline> last_news_;
  std::size_t steps_since_record_ = 0;
  std::optional<std::int64_t> first_nan_step_;
  TrainersLoss trainers_loss_;
  bool first_step_is_new_ = false;
  bool was_evicted_ = false;
  std::optional<std::pair<std::string, std::string>> lost_host_;
  std::map<std::string, agent::StoppedProcess> stopped_;
  bool has_wrong_transport_ = false;
};

}  // namespace shakedown::supervise
