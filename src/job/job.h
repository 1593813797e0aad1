#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "fleet/gang.h"
#include "job/output.h"
#include "job/scratch.h"
#include "job/transport_gate.h"

namespace shakedown::job {

// What tells one start of a job from another.
struct Start {
  Placement placement;
  int repetition = 1;
  // {scratch}, where it outlasts the start. Otherwise a fresh folder, which goes with the Job.
  std::optional<std::string> scratch;
  // With one, the agents know the job's processes again, wherever those were started.
  std::optional<std::string> mark;
  // Of the checkpoint that it should resume from.
  std::int64_t resumed_step = 0;
  // Its processes run already, and the fleet has adopted them.
  bool is_adopted = false;
  // Names the file to which `keep` adds the lines of the job's output.
  std::string output_file;
  std::function<void(const std::string&)> keep;
};

// mpirun or srun starts the ranks, so the host of a command says nothing of theirs.
bool starts_own_ranks(const JobSpec& spec);

// One start of the user's job, from its launch to its end, which comes with this object's at the
// latest. It decides nothing: the pilot and the supervisor say when the job has hung or failed.
// Whatever both need to learn from the live ranks belongs here.
class Job {
 public:
  // As fleet::Handlers, with what a line has told.
  struct Handlers {
    std::function<void(const std::string& host, const fleet::OutputLine&, const StepNews&)> on_line;
    std::function<void(const std::string& host, const fleet::ProcessEnd&)> on_end;
    std::function<void(const std::string& host, const fleet::HostLost&)> on_loss;
    std::function<bool()> is_done;
  };

  Job(fleet::Fleet& fleet, const JobSpec& spec, Start start);

  // Every line is kept, and read for NCCL's transport. It is read for steps only for an `on_line`.
  bool listen(const os::Deadline& deadline, const Handlers& handlers);
  void stop(Seconds grace, const Handlers& handlers);

  // Those that the job left on its hosts. What cannot be read is a warning, since the steps still
  // count.
  std::vector<TraceSummary> collect_traces(const std::string& pattern,
                                           std::vector<std::string>& warnings);

  bool has_ended() const { return gang_->running_count() <= (has_step_file() ? 1U : 0U); }
  // The process that follows it lives until it is ended.
  bool has_step_file() const { return has_step_file_; }
  const std::string& label(fleet::ProcessId process) const { return gang_->label(process); }
  // The process that runs the user's command on the host, or else any that has this label.
  std::optional<fleet::ProcessId> process_of(const std::string& host,
                                             const std::string& label) const;
  // Where the command runs once on each host.
  std::optional<fleet::ProcessId> command_on(const std::string& host) const;
  std::string mark_on(const std::string& host) const;
  const Hosts& hosts() const { return start_.placement.hosts; }
  const std::string& scratch() const { return scratch_; }
  // Where a command was given one.
  std::optional<int> master_port() const { return master_port_; }
  JobOutput& output() { return output_; }
  const JobOutput& output() const { return output_; }
  JobTransport& transport() { return transport_; }
  const JobTransport& transport() const { return transport_; }

 private:
  Environment marked(Environment env, const std::string& host) const;
  void start_replay(const collective::ReplaySpec& replay);
  void start_command(const std::string& command);
  void follow_step_file(const std::string& path);
  fleet::Handlers reading_for(const Handlers& handlers);

  fleet::Fleet& fleet_;
  const JobSpec& spec_;
  const Start start_;
  JobOutput output_;
  JobTransport transport_;
  std::string scratch_;
  std::optional<int> master_port_;
  bool has_step_file_ = false;
  std::map<std::string, fleet::ProcessId> commands_;
  // The processes go before their folders.
  std::unique_ptr<Scratch> files_;
  std::unique_ptr<Scratch> clock_;
  std::unique_ptr<fleet::Gang> gang_;
};

}  // namespace shakedown::job
