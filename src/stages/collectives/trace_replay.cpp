#include "stages/collectives/trace_replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace shakedown::collectives {
namespace {

bool can_be_replayed(const TracedCollective& kind) {
  return kind.size_bytes > 0U &&
         collective::operation_among(collective::swept_operations, kind.collective);
}

// The replay runs over all ranks, which would put a group within one host on the network.
std::int64_t widest_traced_group(const TraceSummary& trace) {
  std::int64_t widest = 0;
  for (const TracedCollective& kind : trace.collectives) {
    if (can_be_replayed(kind)) widest = std::max(widest, kind.group_size.value_or(0));
  }
  return widest;
}

std::optional<std::string> why_not_replayed(const TracedCollective& kind, int count,
                                            std::int64_t widest_group) {
  if (!kind.size_bytes) return "of unknown size";
  if (!can_be_replayed(kind)) return "which the replay cannot make";
  if (kind.group_size.value_or(widest_group) < widest_group) return "in a smaller group";
  if (count == 0) return "which most steps do not make";
  return std::nullopt;
}

}  // namespace

TracedReplay replay_of(const JobProfile& profile) {
  const TraceSummary& trace = profile.traces.at(0);
  if (!trace.complete || trace.steps == 0) {
    throw bad_input({trace.source},
                    trace.complete ? "the trace marks no steps" : "the trace is cut off",
                    "give a whole trace of a profiler with a schedule, whose step() is called");
  }
  const auto steps = static_cast<double>(trace.steps);
  const std::int64_t widest_group = widest_traced_group(trace);
  TracedReplay replay;
  double replayed_us = 0;
  for (const TracedCollective& kind : trace.collectives) {
    const auto count = static_cast<int>(std::lround(static_cast<double>(kind.calls) / steps));
    if (const auto why = why_not_replayed(kind, count, widest_group)) {
      const std::string text = kind.collective + " " + *why;
      if (std::ranges::count(replay.left_out, text) == 0) replay.left_out.push_back(text);
      continue;
    }
    replay.spec.calls.push_back(
        {collective::parse_collective(kind.collective), kind.size_bytes.value_or(0), count});
    replayed_us += kind.time_us;
  }
  if (replay.spec.calls.empty()) {
    throw bad_input({trace.source},
                    "the trace has no collective to replay" +
                        (replay.left_out.empty() ? "" : ", only " + list_briefly(replay.left_out)),
                    "profile with PyTorch 2.2 or later and record_shapes=True, or write "
                    "[job.replay] by hand");
  }
  // The replay overlaps nothing, so this gives the traced step time on the traced network.
  replayed_us = std::min(replayed_us, trace.collective_time_us.value_or(0));
  replay.spec.compute_s = (trace.traced_time_us - replayed_us) / steps / 1e6;
  return replay;
}

std::string replay_toml(const TracedReplay& replay) {
  std::string text = "[job.replay]\n";
  for (const std::string& calls : replay.left_out) text += "# Left out: " + calls + ".\n";
  text += fmt::format("compute = \"{:.3f}ms\"\ncollectives = [\n", replay.spec.compute_s * 1000);
  for (const collective::ReplayCall& call : replay.spec.calls) {
    text += fmt::format("  {{ op = \"{}\", size = \"{}B\", count = {} }},\n",
                        name_of(call.collective), call.size_bytes, call.count);
  }
  return text + "]\n";
}

}  // namespace shakedown::collectives
