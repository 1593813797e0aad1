#include "stages/storage/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "core/units.h"
#include "document/cells.h"
#include "stage/section_parts.h"
#include "stages/storage/stage.h"

namespace shakedown::storage {
namespace {

std::string storage_rate_cell(const std::optional<double>& bytes_per_s) {
  if (!bytes_per_s) return unknown;
  return *bytes_per_s < 1e9 ? format_number(*bytes_per_s / 1e6) + " MB/s"
                            : format_number(*bytes_per_s / 1e9) + " GB/s";
}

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

std::vector<StorageEffect> storage_effects(const CollectiveSweep& off, const CollectiveSweep& on) {
  std::vector<StorageEffect> effects;
  for (const CollectiveRow& loaded : on.rows) {
    for (const CollectiveRow& quiet : off.rows) {
      if (quiet.collective != loaded.collective || quiet.size_bytes != loaded.size_bytes) continue;
      if (quiet.time_us.median <= 0) continue;
      effects.push_back({loaded.collective, loaded.size_bytes, quiet.time_us, loaded.time_us,
                         loaded.time_us.median / quiet.time_us.median});
    }
  }
  return effects;
}

Table storage_rate_table(const std::vector<StorageResult>& results) {
  Table table{.header = {"all ranks"}};
  for (const StorageResult& result : results) {
    table.header.push_back(result.placement.empty() ? "rate" : result.placement);
  }
  using Rate = std::optional<double> StorageResult::*;
  for (const auto& [name, rate] : std::initializer_list<std::pair<const char*, Rate>>{
           {"synced writes", &StorageResult::write_bytes_per_s},
           {"writes at the slowest rank's pace", &StorageResult::checkpoint_bytes_per_s},
           {"uncached reads", &StorageResult::read_bytes_per_s},
           {"writes beside the collectives", &StorageResult::loaded_write_bytes_per_s},
           {"reads beside the collectives", &StorageResult::loaded_read_bytes_per_s}}) {
    std::vector<std::string> row = {name};
    for (const StorageResult& result : results) row.push_back(storage_rate_cell(result.*rate));
    if (std::ranges::count(row, unknown) < std::ssize(results)) table.rows.push_back(row);
  }
  return table;
}

Table storage_host_table(const StorageResult& result) {
  Table table{.header = {"host", "zone", "writes", "reads"}};
  for (const HostStorage& host : result.hosts) {
    table.rows.push_back({host.name, host.zone.value_or(unknown),
                          storage_rate_cell(host.write_bytes_per_s),
                          storage_rate_cell(host.read_bytes_per_s)});
  }
  return table;
}

Table storage_effect_table(const std::vector<StorageEffect>& effects) {
  Table table{.header = {"collective", "size", "median, traffic off", "traffic on", "on over off"}};
  for (const StorageEffect& effect : effects) {
    table.rows.push_back({effect.collective, format_size(Bytes{effect.size_bytes}),
                          microseconds_or_unknown(effect.off_time_us.median),
                          microseconds_or_unknown(effect.on_time_us.median),
                          format_number(effect.slowdown_ratio)});
  }
  return table;
}

std::string storage_method(const StorageResult& result) {
  const std::string place =
      result.stand_in
          ? "on " + *result.stand_in + ", which stands for network storage"
          : "in " + (result.directory.empty() ? "a temporary folder" : result.directory);
  const std::string read =
      result.read_bytes_per_s ? " and read " + format_size(Bytes{result.read_bytes}) : "";
  return fmt::format("{} at once wrote {}{} {}.",
                     counted(static_cast<std::size_t>(result.ranks), "rank"),
                     format_size(Bytes{result.written_bytes}), read, place);
}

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
