#include "formats/fault_trace.h"

#include "document/cells.h"
#include "inspect/kinds.h"
#include "models/faults.h"

namespace shakedown::inspect {
namespace {

struct FaultTraceSummary : models::FaultSummary {
  std::optional<double> span_days, median_repair_days, mean_repair_days;
};
SHAKEDOWN_FIELDS(FaultTraceSummary, faults, open_faults, hosts_seen, most_hosts_down, span_days,
                 median_repair_days, mean_repair_days, faults_by_level)

Inspection inspect_fault_trace(TextSource& text) {
  const FaultTrace trace = formats::read_fault_trace(text);
  const models::FaultSummary summary = models::summarise_faults(trace);
  const auto days = [](std::optional<double> time_s) {
    return time_s ? std::optional(*time_s / models::day_s) : std::nullopt;
  };
  Table table;
  table.rows = {{"faults", std::to_string(summary.faults)},
                {"still open", std::to_string(summary.open_faults)},
                {"hosts that failed", std::to_string(summary.hosts_seen)},
                {"most down at once", std::to_string(summary.most_hosts_down)},
                {"span", duration_or_unknown(summary.span_s)},
                {"median repair", duration_or_unknown(summary.median_repair_s)},
                {"mean repair", duration_or_unknown(summary.mean_repair_s)}};
  for (const auto& [level, count] : summary.faults_by_level) {
    table.rows.push_back({level, std::to_string(count)});
  }
  return {FaultTraceSummary{summary, days(summary.span_s), days(summary.median_repair_s),
                            days(summary.mean_repair_s)},
          {table},
          trace.warnings};
}

}  // namespace

Format fault_trace_format() {
  return {"fault-trace", formats::claims_fault_trace, inspect_fault_trace};
}

}  // namespace shakedown::inspect
