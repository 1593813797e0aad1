#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/units.h"
#include "os/descendants.h"

// A supervised job's processes carry a mark in their environment, so that they can be found even
// where ssh, mpirun or srun started them.
namespace shakedown::agent {

// Open MPI passes on the second by itself.
inline const std::vector<std::string> job_mark_variables = {"SHAKEDOWN_RUN", "OMPI_SHAKEDOWN_RUN"};

struct MarkedProcess {
  pid_t id = 0;
  pid_t parent = 0;
  std::string name;
  // As ps shows it.
  char state = '?';
  // torchrun, mpirun, srun or the like started it as a rank.
  bool is_rank = false;
  // One of this agent's own.
  bool is_keeper = false;
};

// Looks again and again at little cost.
class JobProcessFinder {
 public:
  // A process belongs to the job if its mark begins with `mark`, or if its parent belongs.
  explicit JobProcessFinder(std::string mark) : mark_(std::move(mark)) {}
  // The living ones.
  std::vector<MarkedProcess> find();

 private:
  struct Sighting {
    MarkedProcess process;
    bool belongs = false;
    // The variables by which launchers tell a rank that it is one.
    std::string rank_variables;
  };
  std::optional<Sighting> look_at(pid_t id) const;
  std::vector<MarkedProcess> search();
  // False if one of them has ended, or become another program.
  bool refresh_found();

  std::string mark_;
  // How often each stranger has been looked at. A young one may still exec into the job.
  std::map<pid_t, int> strangers_;
  std::vector<MarkedProcess> found_;
  // The newest process id of the host, and the looks since it changed.
  std::string newest_id_;
  int quiet_looks_ = 0;
};

std::vector<MarkedProcess> find_job_processes(const std::string& mark);

// Names the job's checkpoint folder, so that no second job is started on it.
inline const std::string job_folder_variable = "SHAKEDOWN_CHECKPOINTS";

using os::all_process_ids;
using os::process_stat_fields;

SHAKEDOWN_ENUM(Activity, idle,
               // A processor is in use and nothing comes of it, as when NCCL spins.
               busy,
               // It writes, reads data, or computes in fresh memory.
               at_work)

// The kernel's counts for a process. They include the children that it has collected.
struct ProcessCounters {
  std::int64_t processor_ticks = 0;
  std::int64_t page_faults = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  std::int64_t writes = 0;
  bool has_threads = false;
  bool wants_processor = false;
};

ProcessCounters counters_of_process(pid_t id, bool main_threads_io = false);

Activity activity_between(const ProcessCounters& before, const ProcessCounters& after,
                          Seconds elapsed);

}  // namespace shakedown::agent
