#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

// All that was seen of a job at one moment, live or in saved files. Whatever no source gave keeps
// its default.
namespace shakedown::diagnose {

struct Frame {
  std::string function;
  std::string file;
  int line = 0;

  bool operator==(const Frame&) const = default;
};
SHAKEDOWN_FIELDS(Frame, function, file, line)

// The innermost frame first.
using Stack = std::vector<Frame>;

// What the kernel shows of a process's main thread. `polling` waits for a pipe, a socket or a
// child.
SHAKEDOWN_ENUM(Posture, unknown, stopped, asleep, spinning, on_file, on_lock, polling,
               in_collective)

struct Call {
  std::int64_t number = 0;
  // As "all-reduce".
  std::string operation;
  // Its sizes and types, where all ranks must give the same.
  std::string shape;
  // The job's own line that made it.
  std::string site;
  // On the GPU. Unknown without a flight recorder.
  std::optional<bool> has_started;
};
SHAKEDOWN_FIELDS(Call, number, operation, shape, site, has_started)

// How far a rank has come in one process group.
struct GroupPlace {
  std::string group;
  // The number of the last collective that it called, and of the oldest that is unfinished.
  std::int64_t entered = 0;
  std::optional<std::int64_t> open;
  // Gloo records a collective that failed just as one that finished.
  bool may_have_failed = false;
  // Those around the oldest unfinished one.
  std::vector<Call> calls;
  // A send or a receive is unfinished, and the rank at its other end if that is known.
  bool awaits_peer = false;
  std::optional<int> peer;
};
SHAKEDOWN_FIELDS(GroupPlace, group, entered, open, may_have_failed, calls, awaits_peer, peer)

// A rank's TCP connections to one address.
struct Link {
  std::string address;
  // Since the connections began.
  std::uint64_t received_bytes = 0;
  // Since the last data came.
  double quiet_s = 0;
  // What is sent there is not acknowledged.
  bool is_unanswered = false;
};
SHAKEDOWN_FIELDS(Link, address, received_bytes, quiet_s, is_unanswered)

struct ProcessView {
  int pid = 0;
  Posture posture = Posture::unknown;
  // That it is blocked on.
  std::string file;
  Stack stack;
};
SHAKEDOWN_FIELDS(ProcessView, pid, posture, file, stack)

struct RankView {
  std::optional<int> rank;
  std::optional<std::string> host;
  // The saved file that tells of it.
  std::string source;
  // Tell one job from another on the same hosts.
  int world = 0;
  std::string master_port;
  std::string slurm_job;

  ProcessView main;
  // A process below it that is held up, such as a worker of its data loader.
  std::optional<ProcessView> helper;
  // In processors.
  double cpu = 0;
  // It writes, reads data, or computes in fresh memory.
  bool is_at_work = false;
  // A count that grows whenever its main thread runs.
  std::int64_t turns = 0;
  // NCCL and MPI keep a processor busy while they wait.
  bool uses_gpu = false;
  bool uses_mpi = false;
  // That this process has made.
  std::optional<std::int64_t> steps;
  std::vector<Link> links;
  std::vector<GroupPlace> groups;
};
SHAKEDOWN_FIELDS(RankView, rank, host, source, world, master_port, slurm_job, main, helper, cpu,
                 is_at_work, turns, uses_gpu, uses_mpi, steps, links, groups)

struct HostView {
  std::string name;
  std::vector<std::string> addresses;
  // We could not look at it.
  bool is_silent = false;
  // An interface that the job's connections use, and that is down.
  std::string dead_interface;
  // nvidia-smi's words for a GPU that is lost.
  std::string gpu_fault;
};
SHAKEDOWN_FIELDS(HostView, name, addresses, is_silent, dead_interface, gpu_fault)

struct RasProcess {
  std::string address;
  int pid = 0;
  // In the job, so known only from a communicator of all its ranks.
  std::optional<int> rank;
  bool is_unresponsive = false;
  bool is_dead = false;
  bool has_cuda_error = false;
};
SHAKEDOWN_FIELDS(RasProcess, address, pid, rank, is_unresponsive, is_dead, has_cuda_error)

// The ranks of a communicator that have launched an operation equally often.
struct RasCohort {
  std::int64_t launched = 0;
  std::size_t size = 0;
  // Places in the report's `processes`. The text form lists only small cohorts.
  std::vector<std::size_t> processes;
};
SHAKEDOWN_FIELDS(RasCohort, launched, size, processes)

struct RasMismatch {
  std::string communicator;
  std::string operation;
  std::vector<RasCohort> cohorts;
};
SHAKEDOWN_FIELDS(RasMismatch, communicator, operation, cohorts)

// What NCCL's RAS subsystem says of the whole job.
struct RasReport {
  std::vector<RasProcess> processes;
  std::vector<RasMismatch> mismatches;
  // All launches of all ranks. The text form does not give them.
  std::optional<std::int64_t> launches;
  // A second report has shown the same counts.
  bool is_confirmed = false;

  auto silent() const { return std::ranges::count(processes, true, &RasProcess::is_unresponsive); }
};
SHAKEDOWN_FIELDS(RasReport, processes, mismatches, launches, is_confirmed)

struct Scene {
  std::vector<RankView> ranks;
  std::vector<HostView> hosts;
  std::optional<RasReport> ras;
  // How many ranks the job has; 0 if unknown.
  int world = 0;
  // How long it has stood still.
  std::optional<double> still_s;
  // `ranks` are all those whose wait in the job's one group timed out.
  bool is_roll_call = false;
};
SHAKEDOWN_FIELDS(Scene, ranks, hosts, ras, world, still_s, is_roll_call)

// What a supervisor keeps of a hang.
inline const std::string scene_file_name = "ranks.json";

}  // namespace shakedown::diagnose
