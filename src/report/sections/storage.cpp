#include <fmt/format.h>

#include <algorithm>

#include "core/units.h"
#include "document/cells.h"
#include "report/sections/parts.h"
#include "report/sections/sections.h"
#include "stages/storage/tables.h"

namespace shakedown::report {
namespace {

void add_storage_plots(Section& section, const Evidence& evidence,
                       const storage::StorageEffects& by_side) {
  std::map<std::string, std::vector<LineChart::Line>> by_collective;
  for (const StorageResult& side : evidence.storage) {
    const Series series = series_of(side.placement);
    for (const storage::StorageEffect& effect : by_side.at(side.placement)) {
      std::vector<LineChart::Line>& lines = by_collective[effect.collective];
      if (lines.empty() || lines.back().series != series) lines.push_back({.series = series});
      lines.back().points.push_back(
          {static_cast<double>(effect.size_bytes), effect.slowdown_ratio,
           fmt::format("{}, {}: {} off, {} on", side.placement,
                       format_size(Bytes{effect.size_bytes}),
                       microseconds_or_unknown(effect.off_time_us.median),
                       microseconds_or_unknown(effect.on_time_us.median))});
    }
  }
  for (const auto& [collective, lines] : by_collective) {
    section.add(
        Plot{.title = collective + ": storage traffic on against off",
             .caption = "At 1, the traffic costs nothing.",
             .half_width = true,
             .chart = LineChart{
                 .x = {.label = "size (log scale)", .unit = Axis::Unit::bytes, .logarithmic = true},
                 .y = {.label = "median time, on over off", .from_zero = true},
                 .lines = lines}});
  }
}

}  // namespace

Section storage_section(const Evidence& evidence, const storage::StorageEffects& by_side) {
  Section section{"Storage"};
  if (evidence.storage.empty()) return section;
  List notes;
  for (const StorageResult& side : evidence.storage) {
    const std::string name = "The " + side.placement;
    if (side.write_bytes_per_s) notes.items.push_back(name + "'s " + storage::storage_method(side));
    if (side.failure) notes.items.push_back(name + "'s test ended early: " + *side.failure);
    for (const std::string& warning : side.warnings) {
      notes.items.push_back(fmt::format("{}: {}.", name, warning));
    }
  }
  notes.items.emplace_back(evidence.storage.front().during_job
                               ? "This traffic also ran beside every run of the job."
                               : "This traffic did not run beside the job.");
  section.add(notes);
  if (const Table rates = storage::storage_rate_table(evidence.storage); !rates.rows.empty()) {
    section.add(rates);
  }
  add_storage_plots(section, evidence, by_side);
  for (const StorageResult& side : evidence.storage) {
    const std::string name = "The " + side.placement;
    if (const auto& effects = by_side.at(side.placement); !effects.empty()) {
      section.add(FoldedTable{name + "'s collectives, with storage traffic off and on",
                              storage::storage_effect_table(effects)});
    }
    section.add(FoldedTable{name + "'s storage, host by host", storage::storage_host_table(side)});
  }
  return section;
}

}  // namespace shakedown::report
