#include "core/json.h"
#include "core/units.h"
#include "document/table.h"
#include "formats/steps/step_log_reader.h"
#include "inspect/inspections.h"
#include "inspect/log_summary.h"

namespace shakedown::inspect {
namespace {

std::string log_summary_text(const LogSummary& summary) {
  const auto rate = [](const std::optional<double>& value) {
    return value ? format_number(*value) : unknown;
  };
  Table table;
  table.rows = {
      {"framework", summary.framework},
      {"records", std::to_string(summary.records)},
      {"median step", format_duration(Seconds{summary.median_step_s})},
      {"p95 step", summary.p95_step_s ? format_duration(Seconds{*summary.p95_step_s}) : unknown},
      {"tokens a second", rate(summary.tokens_per_s)},
      {"samples a second", rate(summary.samples_per_s)},
      {"timed by", summary.by_wall_time ? "timestamps" : "step times"},
      {"failed steps", std::to_string(summary.failed_steps)},
      {"skipped steps", std::to_string(summary.skipped_steps)},
      {"retried steps", std::to_string(summary.retried_steps)},
      {"total steps", summary.total_steps ? std::to_string(*summary.total_steps) : unknown},
      {"planned end", Json(summary.end).get<std::string>()}};
  for (const auto& [name, value] : summary.settings) table.rows.push_back({name, value});
  std::string text = to_terminal(table);
  for (const Failure& failure : summary.failures) text += failure.kind + ": " + failure.text + "\n";
  return text;
}

}  // namespace

Reply inspection_of(const StepLog& log) {
  const LogSummary summary = summarise_log(log);
  return {.json = summary, .text = log_summary_text(summary), .warnings = log.warnings};
}

Reply inspect_step_log(TextSource& text) {
  return inspection_of(formats::read_step_log(text, std::nullopt));
}

}  // namespace shakedown::inspect
