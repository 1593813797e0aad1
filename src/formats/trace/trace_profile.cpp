#include "formats/trace/trace_profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/distribution.h"
#include "core/text.h"

namespace shakedown::formats {
namespace {

// Ranks always differ a little.
constexpr double least_straggler_wait_share = 0.01;

std::optional<double> median_traced_share(const std::vector<TraceSummary>& traces,
                                          std::optional<double> TraceSummary::*part) {
  std::vector<double> shares;
  for (const TraceSummary& trace : traces) {
    const std::optional<double>& time_us = trace.*part;
    if (trace.complete && time_us && trace.traced_time_us > 0) {
      shares.push_back(*time_us / trace.traced_time_us);
    }
  }
  return median_of(shares);
}

std::uint64_t traced_calls(const TraceSummary& trace) {
  std::uint64_t calls = 0;
  for (const TracedCollective& kind : trace.collectives) calls += kind.calls;
  return calls;
}

struct TracedRank {
  double collective_us = 0;
  double traced_us = 0;
  std::uint64_t calls = 0;
};

// A collective ends for all at once, so the rank that is in them for the shortest time came last.
// This needs no common clock.
void find_straggler(JobProfile& profile) {
  std::map<std::int64_t, TracedRank> ranks;
  for (const TraceSummary& trace : profile.traces) {
    if (!trace.rank || !trace.complete || !trace.collective_time_us) continue;
    TracedRank& rank = ranks[*trace.rank];
    rank.collective_us += *trace.collective_time_us;
    rank.traced_us += trace.traced_time_us;
    rank.calls += traced_calls(trace);
  }
  if (ranks.size() < 2) {
    profile.straggler_note = "unknown: it takes whole traces of two ranks that give their rank";
    return;
  }
  const auto last = std::ranges::min_element(
      ranks, {}, [](const auto& rank) { return rank.second.collective_us; });
  std::vector<double> waits;
  for (const auto& [number, rank] : ranks) {
    if (rank.calls != last->second.calls || rank.calls == 0 || rank.traced_us <= 0) {
      profile.straggler_note = "unknown: the ranks do not make the same collective calls";
      return;
    }
    if (number == last->first) continue;
    waits.push_back((rank.collective_us - last->second.collective_us) / rank.traced_us);
  }
  const std::optional<std::int64_t> world = profile.traces.front().world_size;
  const std::string among =
      world && *world > std::ssize(ranks)
          ? fmt::format("among the {} traced ranks of {}", ranks.size(), *world)
          : "among " + counted(ranks.size(), "rank");
  const double wait = median_of(waits).value_or(0);
  if (wait >= least_straggler_wait_share) profile.straggler = {last->first, wait};
  profile.straggler_note = profile.straggler ? among : "none stands out " + among;
}

}  // namespace

JobProfile profile_of(std::vector<TraceSummary> traces, const std::string& placement) {
  std::ranges::stable_sort(traces, {}, [](const TraceSummary& trace) {
    return std::tuple(!trace.complete, !trace.rank, trace.rank);
  });
  JobProfile profile{
      .placement = placement,
      .collective_share = median_traced_share(traces, &TraceSummary::collective_time_us),
      .exposed_collective_share =
          median_traced_share(traces, &TraceSummary::exposed_collective_time_us),
      .gpu_busy_share = median_traced_share(traces, &TraceSummary::gpu_busy_time_us)};
  std::vector<double> step_times_s;
  bool one_job = true;
  for (const TraceSummary& trace : traces) {
    profile.warnings.insert(profile.warnings.end(), trace.warnings.begin(), trace.warnings.end());
    if (!trace.complete) continue;
    one_job = one_job && trace.world_size == traces.front().world_size;
    if (trace.steps == 0) continue;
    step_times_s.push_back(trace.traced_time_us / 1e6 / static_cast<double>(trace.steps));
  }
  profile.step_time_s = median_of(step_times_s);
  profile.traces = std::move(traces);
  if (one_job) {
    find_straggler(profile);
  } else {
    profile.straggler_note = "unknown: the traces are of several jobs";
    profile.warnings.emplace_back(
        "the traces differ in world size, so their medians mix several jobs; give one job's");
  }
  return profile;
}

}  // namespace shakedown::formats
