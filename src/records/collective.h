#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/distribution.h"
#include "core/fields.h"
#include "records/placement.h"

namespace shakedown {

SHAKEDOWN_ENUM(Backend, auto_, mpi, nccl, nccl_tests)

// What shakedown itself can run. In the last, which only groups run, each rank sends to the next
// and the last to the first. The records below also hold others' operations, and so hold names.
enum class Operation { all_reduce, all_gather, reduce_scatter, all_to_all, send_recv };
inline const std::vector<std::string>& names_of(Operation) {
  static const std::vector<std::string> names = {"all_reduce", "all_gather", "reduce_scatter",
                                                 "all_to_all", "send_recv"};
  return names;
}

// Sizes and bandwidths are as nccl-tests defines them.
struct CollectiveRow {
  // "all_reduce", "all_gather", "reduce_scatter" or "all_to_all".
  std::string collective;
  std::uint64_t size_bytes = 0;
  int ranks = 0;
  // Of the slowest rank in each iteration.
  Distribution time_us;
  double algbw_gb_per_s = 0;
  double busbw_gb_per_s = 0;
  // Wrong elements in the results; unknown where they were not checked.
  std::optional<std::uint64_t> wrong;
  // p99 over median, of all-reduce and all-to-all. Unknown where the calls were too few.
  std::optional<double> jitter_ratio;
};
SHAKEDOWN_FIELDS(CollectiveRow, collective, size_bytes, ranks, time_us, algbw_gb_per_s,
                 busbw_gb_per_s, wrong, jitter_ratio)

// A call that the job itself makes.
struct JobCall {
  std::string collective;
  std::uint64_t size_bytes = 0;
  // The size of the job's group, which may be smaller than the sweep's.
  std::optional<int> ranks;
  std::optional<double> calls_per_step;
  // The size_bytes of the sweep's row for it, after rounding. Unknown where it was not swept.
  std::optional<std::uint64_t> row_size_bytes;
};
SHAKEDOWN_FIELDS(JobCall, collective, size_bytes, ranks, calls_per_step, row_size_bytes)

struct JobCalls {
  // "step replay", "the job's trace", ... Empty where nobody looked.
  std::string source;
  // The weightiest first.
  std::vector<JobCall> calls;
};
SHAKEDOWN_FIELDS(JobCalls, source, calls)

// All groups of one kind, running at once. Times are the slowest rank's of any of them.
struct GroupRow {
  // "tensor", "context", "expert", "data" or "pipeline".
  std::string group;
  // Also "send_recv".
  std::string collective;
  std::uint64_t size_bytes = 0;
  // In each group.
  int ranks = 0;
  int groups = 0;
  int groups_across_hosts = 0;
  std::optional<int> groups_across_zones;
  Distribution time_us;
  // Of one group.
  double busbw_gb_per_s = 0;
  // While the other kinds run too, and its median over that of time_us. Unknown without others.
  std::optional<Distribution> together_time_us;
  std::optional<double> together_ratio;
  std::uint64_t wrong = 0;
};
SHAKEDOWN_FIELDS(GroupRow, group, collective, size_bytes, ranks, groups, groups_across_hosts,
                 groups_across_zones, time_us, busbw_gb_per_s, together_time_us, together_ratio,
                 wrong)

struct CollectiveSweep {
  std::string placement;
  Backend backend = Backend::auto_;
  // The rank order, as the ranks confirmed it.
  RankMap ranks;
  std::vector<CollectiveRow> rows;
  // Why the sweep ended early, naming the host. The rows so far are kept.
  std::optional<std::string> failure;
  std::vector<std::string> warnings;
  // What to do about the failure.
  std::optional<std::string> next_step;
  // Why this backend, where shakedown chose it.
  std::optional<std::string> backend_reason;
  // "NCCL 2.28.9".
  std::optional<std::string> library;
  JobCalls job;
  std::vector<GroupRow> groups;
  // By the controller's clock.
  std::optional<double> started_at_s;
  std::optional<double> ended_at_s;
  // What carried the data between hosts, such as "efa" or "tcp". Unknown on one host.
  std::optional<std::string> transport;
  // It was TCP, unasked, between hosts that have a faster fabric: the rows say nothing of that.
  bool missed_fabric = false;
};
SHAKEDOWN_FIELDS(CollectiveSweep, placement, backend, ranks, rows, failure, warnings, next_step,
                 backend_reason, library, job, groups, started_at_s, ended_at_s, transport,
                 missed_fabric)

}  // namespace shakedown
