#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/distribution.h"
#include "core/text.h"
#include "core/units.h"
#include "document/cells.h"
#include "formats/format.h"
#include "formats/trace/trace_reader.h"
#include "formats/trace/trace_tables.h"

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
    for (const TracedCollective& kind : trace.collectives) rank.calls += kind.calls;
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

std::string traced_share_cell(const std::optional<double>& share) {
  return share ? fmt::format("{:.1f}%", *share * 100) : unknown;
}

std::string straggler_cell(const JobProfile& profile) {
  if (!profile.straggler) return profile.straggler_note;
  return fmt::format("rank {} {}; the others wait {} of the time for it", profile.straggler->rank,
                     profile.straggler_note, traced_share_cell(profile.straggler->wait_share));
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

std::string profile_name(const JobProfile& profile) {
  return profile.placement.empty() ? "given traces" : profile.placement;
}

Table profile_table(const std::vector<JobProfile>& profiles) {
  Table table{.header = {"under the profiler"},
              .rows = {{"step time"},
                       {"in collectives"},
                       {"in collectives, not hidden"},
                       {"GPU busy"},
                       {"straggler"}}};
  for (const JobProfile& profile : profiles) {
    table.header.push_back(profile_name(profile));
    table.rows[0].push_back(profile.step_time_s ? format_duration(Seconds{*profile.step_time_s})
                                                : unknown);
    table.rows[1].push_back(traced_share_cell(profile.collective_share));
    table.rows[2].push_back(traced_share_cell(profile.exposed_collective_share));
    table.rows[3].push_back(traced_share_cell(profile.gpu_busy_share));
    table.rows[4].push_back(straggler_cell(profile));
  }
  return table;
}

Table traced_collectives_table(const TraceSummary& trace) {
  constexpr std::size_t most_rows = 20;
  Table table{.header = {"collective", "size", "group", "ranks", "calls", "time"}};
  for (const TracedCollective& kind : trace.collectives) {
    if (table.rows.size() == most_rows) {
      table.rows.push_back(
          {fmt::format("{} more", trace.collectives.size() - most_rows), "", "", "", "", ""});
      break;
    }
    table.rows.push_back({kind.collective,
                          kind.size_bytes ? format_size(Bytes{*kind.size_bytes}) : unknown,
                          kind.group.value_or(unknown), count_cell(kind.group_size),
                          std::to_string(kind.calls), microseconds_or_unknown(kind.time_us)});
  }
  return table;
}

Table traced_ranks_table(const JobProfile& profile) {
  Table table{
      .header = {"rank", "steps", "traced", "collectives", "not hidden", "GPU busy", "file"}};
  for (const TraceSummary& trace : profile.traces) {
    table.rows.push_back(
        {count_cell(trace.rank), std::to_string(trace.steps),
         microseconds_or_unknown(trace.traced_time_us),
         microseconds_or_unknown(trace.collective_time_us),
         microseconds_or_unknown(trace.exposed_collective_time_us),
         microseconds_or_unknown(trace.gpu_busy_time_us),
         trace.source.substr(trace.source.rfind('/') + 1) + (trace.complete ? "" : " (cut off)")});
  }
  return table;
}

Blocks profile_blocks(const JobProfile& profile) {
  constexpr std::size_t most_ranks = 16;
  Table figures = profile_table({profile});
  figures.header.clear();
  if (profile.traces.size() == 1) figures.rows.pop_back();
  Table ranks = traced_ranks_table(profile);
  ranks.rows.resize(std::min(ranks.rows.size(), most_ranks));
  Blocks shown = {figures, ranks};
  if (profile.traces.size() > most_ranks) {
    shown.emplace_back(Paragraph{
        "and " + counted(profile.traces.size() - most_ranks, "more trace") + "; see --json"});
  }
  const TraceSummary& first = profile.traces.at(0);
  if (!first.collectives.empty()) shown.emplace_back(traced_collectives_table(first));
  return shown;
}

}  // namespace shakedown::formats
