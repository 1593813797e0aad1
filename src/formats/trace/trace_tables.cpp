#include "formats/trace/trace_tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "core/units.h"
#include "document/cells.h"
#include "formats/format.h"

namespace shakedown::formats {
namespace {

std::string traced_share_cell(const std::optional<double>& share) {
  return share ? fmt::format("{:.1f}%", *share * 100) : unknown;
}

std::string straggler_cell(const JobProfile& profile) {
  if (!profile.straggler) return profile.straggler_note;
  return fmt::format("rank {} {}; the others wait {} of the time for it", profile.straggler->rank,
                     profile.straggler_note, traced_share_cell(profile.straggler->wait_share));
}

}  // namespace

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
