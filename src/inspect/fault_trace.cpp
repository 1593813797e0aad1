#include "formats/fault_trace.h"

#include "core/json.h"
#include "core/units.h"
#include "document/table.h"
#include "inspect/inspections.h"
#include "models/faults.h"

namespace shakedown::inspect {

Reply inspect_fault_trace(TextSource& text) {
  const FaultTrace trace = formats::read_fault_trace(text);
  const models::FaultSummary summary = models::summarise_faults(trace);
  const auto days = [](std::optional<double> time_s) {
    return time_s ? Json(*time_s / models::day_s) : Json();
  };
  const auto time = [](std::optional<double> time_s) {
    return time_s ? format_duration(Seconds{*time_s}) : unknown;
  };
  Table table;
  table.rows = {{"faults", std::to_string(summary.faults)},
                {"still open", std::to_string(summary.open_faults)},
                {"hosts that failed", std::to_string(summary.hosts_seen)},
                {"most down at once", std::to_string(summary.most_hosts_down)},
                {"span", time(summary.span_s)},
                {"median repair", time(summary.median_repair_s)},
                {"mean repair", time(summary.mean_repair_s)}};
  for (const auto& [level, count] : summary.faults_by_level) {
    table.rows.push_back({level, std::to_string(count)});
  }
  return {.json = {{"faults", summary.faults},
                   {"open_faults", summary.open_faults},
                   {"hosts_seen", summary.hosts_seen},
                   {"most_hosts_down", summary.most_hosts_down},
                   {"span_days", days(summary.span_s)},
                   {"median_repair_days", days(summary.median_repair_s)},
                   {"mean_repair_days", days(summary.mean_repair_s)},
                   {"faults_by_level", summary.faults_by_level}},
          .text = to_terminal(table),
          .warnings = trace.warnings};
}

}  // namespace shakedown::inspect
