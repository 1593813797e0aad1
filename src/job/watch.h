#pragma once

#include <map>
#include <optional>
#include <string>

#include "fleet/gang.h"
#include "job/run.h"
#include "job/step_clock/clocked_log.h"
#include "job/transport_gate.h"
#include "job/window.h"

namespace shakedown::job {

// Keeps a running job's output, reads its steps, and knows when the run is over.
class JobWatch {
 public:
  JobWatch(const JobSpec& job, JobRun run, const os::Path& output_file);

  // Steps come from this process alone, which lives until it is ended.
  void read_steps_from(fleet::ProcessId follower) { follower_ = follower; }
  // Reads NCCL's lines too, and ends the run early where a host is on the wrong network.
  void prove_transport(const fleet::Fleet& fleet, const Placement& placement) {
    transport_.emplace(fleet, job_, placement);
  }
  // Returns after the window, a failure or the job's own end, with the gang stopped.
  JobResult watch(fleet::Gang& gang);

 private:
  // A process has reported trouble, which is a crash if it ends before the job has stepped on.
  struct Doubt {
    std::optional<Failure> failure;
    std::size_t records = 0;
    os::Deadline dying{Seconds{5}};
  };

  bool is_over() const {
    return window_.is_over() || idles_at_total_ || failure_ || unusable_ || wrong_transport_;
  }
  void handle(const fleet::Gang& gang, const fleet::Event& event);
  void keep_output(const fleet::Gang& gang, const fleet::Event& event);
  void read_line(const fleet::Gang& gang, const std::string& host, const fleet::OutputLine& line);
  void read_step_line(const fleet::OutputLine& line);
  void advance_window(const std::string& host);
  void allow_for_other_work();
  void note_end(const fleet::Gang& gang, const std::string& host, const fleet::ProcessEnd& end);
  void add_failures();
  std::optional<Seconds> under_way_at() const;
  void read_failure_line(const fleet::OutputLine& line);
  void note_silence();
  void show_progress();
  std::string why_no_steps() const;
  JobResult result();

  const JobSpec& job_;
  JobRun run_;
  os::Path output_path_;
  os::AppendFile output_;
  std::size_t output_lines_ = 0;
  std::map<fleet::ProcessId, std::string> last_lines_;
  ClockedLog steps_;
  int generation_ = 0;
  std::optional<fleet::ProcessId> follower_;
  // The first process to print a step. Another rank's copies would look like a restart.
  std::optional<fleet::ProcessId> step_source_;
  JobWindow window_;
  std::string step_host_;
  Seconds last_step_at_{0};
  Seconds started_at_ = os::steady_now();
  os::Deadline next_step_by_;
  // Output buys time, but no longer than this.
  os::Deadline latest_next_step_{Seconds{0}};
  bool has_advised_ = false;
  std::optional<Failure> failure_;
  std::optional<Error> unusable_;
  // The first that any process reported.
  std::optional<Failure> collective_error_;
  std::map<fleet::ProcessId, Doubt> doubts_;
  bool idles_at_total_ = false;
  std::optional<JobTransport> transport_;
  bool wrong_transport_ = false;
};

}  // namespace shakedown::job
