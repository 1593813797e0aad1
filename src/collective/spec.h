#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"
#include "core/units.h"
#include "records/collective.h"

namespace shakedown::collective {

inline const std::vector<Operation> swept_operations = {
    Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter, Operation::all_to_all};

struct SizedCall {
  Operation collective = Operation::all_reduce;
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
  std::vector<Operation> collectives = swept_operations;
  std::vector<std::uint64_t> sizes_bytes;
  // At each size; fewer where they would take longer than time_per_size.
  int iterations = 100;
  Seconds time_per_size{1};
  Backend backend = Backend::mpi;
  // On the hosts. Empty: the programs are on the PATH.
  std::string nccl_tests_folder;
  // Further rows, at the job's own sizes.
  std::vector<SizedCall> job_calls;
  // The time for each row that is run on until it has a jitter: all-reduce and all-to-all, at
  // their smallest size and at the job's.
  Seconds jitter_time{0};
  // Measured after the rows.
  std::vector<GroupSpec> groups;
};
SHAKEDOWN_FIELDS(SweepSpec, collectives, sizes_bytes, iterations, time_per_size, backend,
                 nccl_tests_folder, job_calls, jitter_time, groups)

struct ReplayCall {
  Operation collective = Operation::all_reduce;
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
  Backend backend = Backend::mpi;
};
SHAKEDOWN_FIELDS(ReplaySpec, compute_s, calls, checkpoint_every, checkpoint_bytes, tokens_per_step,
                 resume_folder, backend)

// The one of `operations` that has this name, if any.
std::optional<Operation> operation_among(const std::vector<Operation>& operations,
                                         std::string_view name);
std::vector<std::string> operation_names(const std::vector<Operation>& operations);

// Both throw a bad-input Error without a place.
// Takes "all-reduce", "AllReduce" and "all_reduce" alike.
Operation parse_collective(std::string_view name);
// "8B..16MiB" doubles; "8B..16MiB:4" quadruples; "1KiB,1MiB" lists.
std::vector<std::uint64_t> parse_sizes(std::string_view text);

}  // namespace shakedown::collective
