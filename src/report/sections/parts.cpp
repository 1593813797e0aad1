#include "report/sections/parts.h"

#include <fmt/format.h>

#include <algorithm>

#include "records/placement.h"

namespace shakedown::report {

std::vector<NamedRun> named_runs(const Verdict& verdict) {
  const auto windows = static_cast<std::size_t>(std::max(verdict.policy.windows, 1));
  std::vector<NamedRun> runs;
  const auto add_side = [&](const std::string& placement, const SideSummary& side) {
    for (std::size_t i = 0; i < side.runs.size(); ++i) {
      const std::string whole = fmt::format("{} {}", placement, i / windows + 1);
      const std::string window = windows > 1 ? fmt::format(", window {}", i % windows + 1) : "";
      runs.push_back({whole + window, whole, series_of(placement), &side.runs[i]});
    }
  };
  if (verdict.baseline) add_side(baseline_name, *verdict.baseline);
  add_side(candidate_name, verdict.candidate);
  return runs;
}

void add_titled_table(Section& section, const std::string& title, Table table) {
  if (table.rows.size() > 16) {
    section.add(FoldedTable{title, std::move(table)});
    return;
  }
  section.add(Subheading{title});
  section.add(std::move(table));
}

}  // namespace shakedown::report
