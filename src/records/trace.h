#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// All calls of one collective, size and group in a trace.
struct TracedCollective {
  // "all_reduce", "all_gather", "broadcast", "send_recv", ...
  std::string collective;
  // As nccl-tests defines it.
  std::optional<std::uint64_t> size_bytes;
  std::optional<std::string> group;
  std::optional<std::int64_t> group_size;
  std::uint64_t calls = 0;
  double time_us = 0;
};
SHAKEDOWN_FIELDS(TracedCollective, collective, size_bytes, group, group_size, calls, time_us)

// One rank's profiler trace. Times are lengths of unions, over all streams.
struct TraceSummary {
  std::string source;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  std::uint64_t steps = 0;
  double traced_time_us = 0;
  std::uint64_t collective_kernels = 0;
  // Without GPU activity it is that of gloo's collectives, and the next two are unknown.
  std::optional<double> collective_time_us;
  std::optional<double> exposed_collective_time_us;
  std::optional<double> gpu_busy_time_us;
  std::optional<std::uint64_t> collective_input_bytes;
  // The longest first.
  std::vector<TracedCollective> collectives;
  bool complete = true;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(TraceSummary, source, rank, world_size, steps, traced_time_us, collective_kernels,
                 collective_time_us, exposed_collective_time_us, gpu_busy_time_us,
                 collective_input_bytes, collectives, complete, warnings)

// The rank for which the others wait.
struct Straggler {
  std::int64_t rank = 0;
  // How much longer the median other rank is in collectives, as a share of the traced time.
  double wait_share = 0;
};
SHAKEDOWN_FIELDS(Straggler, rank, wait_share)

// What the traces of one job show together. Figures are medians over the ranks.
struct JobProfile {
  // Empty for traces that were not taken on either side of the comparison.
  std::string placement;
  std::optional<double> step_time_s;
  std::optional<double> collective_share;
  std::optional<double> exposed_collective_share;
  std::optional<double> gpu_busy_share;
  std::optional<Straggler> straggler;
  // Why no rank is named, or among which ranks it was found.
  std::string straggler_note;
  // By rank. The first one's collectives stand for the job's.
  std::vector<TraceSummary> traces;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(JobProfile, placement, step_time_s, collective_share, exposed_collective_share,
                 gpu_busy_share, straggler, straggler_note, traces, warnings)

}  // namespace shakedown
