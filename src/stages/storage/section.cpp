#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/units.h"
#include "document/cells.h"
#include "stage/section_parts.h"
#include "stages/storage/stage.h"
#include "stages/storage/tables.h"

namespace shakedown::storage {
namespace {

std::vector<StorageEffect> effects_on(const StorageResult& side, const Evidence& evidence) {
  const auto quiet =
      std::ranges::find(evidence.sweeps, side.placement, &CollectiveSweep::placement);
  if (quiet == evidence.sweeps.end() || !side.loaded_sweep) return {};
  return storage_effects(*quiet, *side.loaded_sweep);
}

void add_storage_plots(Section& section, const Evidence& evidence) {
  std::map<std::string, std::vector<LineChart::Line>> by_collective;
  for (const StorageResult& side : evidence.storage) {
    const Series series = stage::series_of(side.placement);
    for (const StorageEffect& effect : effects_on(side, evidence)) {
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

Section storage_section(const Evidence& evidence) {
  Section section{"Storage"};
  if (evidence.storage.empty()) return section;
  List notes;
  for (const StorageResult& side : evidence.storage) {
    const std::string name = "The " + side.placement;
    if (side.write_bytes_per_s) notes.items.push_back(name + "'s " + storage_method(side));
    if (side.failure) notes.items.push_back(name + "'s test ended early: " + *side.failure);
    for (const std::string& warning : side.warnings) {
      notes.items.push_back(fmt::format("{}: {}.", name, warning));
    }
  }
  notes.items.emplace_back(evidence.storage.front().during_job
                               ? "This traffic also ran beside every run of the job."
                               : "This traffic did not run beside the job.");
  section.add(notes);
  if (const Table rates = storage_rate_table(evidence.storage); !rates.rows.empty()) {
    section.add(rates);
  }
  add_storage_plots(section, evidence);
  for (const StorageResult& side : evidence.storage) {
    const std::string name = "The " + side.placement;
    if (const auto& effects = effects_on(side, evidence); !effects.empty()) {
      section.add(FoldedTable{name + "'s collectives, with storage traffic off and on",
                              storage_effect_table(effects)});
    }
    section.add(FoldedTable{name + "'s storage, host by host", storage_host_table(side)});
  }
  return section;
}

}  // namespace shakedown::storage
