#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"
#include "core/units.h"

namespace shakedown::collective {

inline const std::vector<std::string> all_collectives = {"all_reduce", "all_gather",
                                                         "reduce_scatter", "all_to_all"};

namespace backend {
constexpr const char* automatic = "auto";
constexpr const char* mpi = "mpi";
constexpr const char* nccl = "nccl";
constexpr const char* nccl_tests = "nccl-tests";
}  // namespace backend

inline const std::vector<std::string> all_backends = {backend::automatic, backend::mpi,
                                                      backend::nccl, backend::nccl_tests};

struct SizedCall {
  std::string collective;
  std::uint64_t size_bytes = 0;
};
SHAKEDOWN_FIELDS(SizedCall, collective, size_bytes)

// The ranks `stride` apart, `size` at a time.
struct GroupAxis {
  int stride = 1;
  int size = 1;
};
SHAKEDOWN_FIELDS(GroupAxis, stride, size)

// One kind of group. A group is the ranks that differ only along the axes.
struct GroupSpec {
  std::string name;
  std::vector<GroupAxis> axes;
  SizedCall call;
};
SHAKEDOWN_FIELDS(GroupSpec, name, axes, call)

struct SweepSpec {
  std::vector<std::string> collectives = all_collectives;
  std::vector<std::uint64_t> sizes_bytes;
  // At each size; fewer where they would take longer than time_per_size_s.
  int iterations = 100;
  double time_per_size_s = 1;
  std::string backend = backend::mpi;
  // On the hosts. Empty: the programs are on the PATH.
  std::string nccl_tests_folder;
  // Further rows, at the job's own sizes.
  std::vector<SizedCall> job_calls;
  // The time for each row that is run on until it has a jitter: all-reduce and all-to-all, at
  // their smallest size and at the job's.
  double jitter_time_s = 0;
  // Measured after the rows.
  std::vector<GroupSpec> groups;
};
SHAKEDOWN_FIELDS(SweepSpec, collectives, sizes_bytes, iterations, time_per_size_s, backend,
                 nccl_tests_folder, job_calls, jitter_time_s, groups)

struct ReplayCall {
  std::string collective;
  std::uint64_t size_bytes = 0;
  int count = 1;
};
SHAKEDOWN_FIELDS(ReplayCall, collective, size_bytes, count)

// A stand-in for a training job: each step waits for compute_s, then runs the calls for real.
struct ReplaySpec {
  double compute_s = 0;
  std::vector<ReplayCall> calls;
  // In steps; 0 for never. Each rank writes checkpoint_bytes.
  int checkpoint_every = 0;
  std::uint64_t checkpoint_bytes = 0;
  // Of all ranks in one step, where the user gives them.
  std::optional<double> tokens_per_step;
  // Where checkpoints outlive the run: it resumes from the newest complete one in there.
  std::optional<std::string> resume_folder;
  // mpi or nccl.
  std::string backend = backend::mpi;
};
SHAKEDOWN_FIELDS(ReplaySpec, compute_s, calls, checkpoint_every, checkpoint_bytes, tokens_per_step,
                 resume_folder, backend)

// Both throw a bad-input Error without a place.
// "all-reduce", "AllReduce" and "all_reduce" all give "all_reduce".
std::string parse_collective(std::string_view name);
// "8B..16MiB" doubles; "8B..16MiB:4" quadruples; "1KiB,1MiB" lists.
std::vector<std::uint64_t> parse_sizes(std::string_view text);

}  // namespace shakedown::collective
