#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "fleet/gang.h"
#include "job/command.h"
#include "job/scratch.h"
#include "records/step_log.h"

// The step clock takes a PyTorch job's optimizer steps from inside its processes.
namespace shakedown::job {

// Of the helper on each host whose lines are the clock's ticks.
inline const std::string step_clock_label = "step clock";

// Puts the clock's files on the hosts, and starts its helpers. Nothing where it is turned off or a
// host has no room for it.
std::unique_ptr<Scratch> start_step_clock(fleet::Fleet& fleet, fleet::Gang& gang,
                                          const JobSpec& job, const Hosts& hosts);

// How a process of the job is started, with the clock if there is one.
os::ProcessSpec job_process_spec(const JobProcess& process, const std::string& shell,
                                 const std::string& directory, const Scratch* clock);

// Its records come from a progress bar, which may count anything: files, samples or batches.
bool is_read_from_a_bar(const StepLog& log);

// Turns the ticks of every rank into one series of steps. It follows one process for as long as
// that keeps stepping.
class TickReader {
 public:
  // `steps_before` numbers the steps of an optimizer that does not count them itself.
  explicit TickReader(std::int64_t steps_before = 0) : steps_before_(steps_before) {}

  // The step that the line ends. A process's first step has no known start, and so no record.
  // A step has failed if it left the weights NaN.
  std::optional<StepRecord> read(const fleet::OutputLine& line);

  // A process of the job has loaded PyTorch, and will report its steps.
  bool is_ready() const { return is_ready_; }
  // Steps so far, with those that have no record.
  std::int64_t count() const { return count_; }
  // The number of the last step before the job first began again in a new process.
  std::optional<std::int64_t> restarted_after() const { return restarted_after_; }

 private:
  // A host's helper, and a process there.
  using Sender = std::pair<fleet::ProcessId, std::int64_t>;
  struct Series {
    std::int64_t count = 0;
    double at_s = 0;
    double first_at_s = 0;
    // Its count when the followed process last stepped.
    std::int64_t count_beside_lead = 0;
    std::int64_t lead_count_seen = -1;
  };

  std::int64_t steps_before_;
  std::map<Sender, Series> series_;
  std::optional<Sender> lead_;
  bool is_ready_ = false;
  std::int64_t count_ = 0;
  std::int64_t last_step_ = 0;
  std::optional<std::int64_t> restarted_after_;
};

}  // namespace shakedown::job
