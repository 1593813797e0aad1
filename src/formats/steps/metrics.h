#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "records/step_log.h"
#include "text/text_source.h"

// Step logs from the named series of experiment trackers.
namespace shakedown::formats {

// What was logged at one moment.
struct MetricRow {
  std::int64_t step = 0;
  std::optional<double> timestamp_s;
  std::size_t line = 0;
  std::map<std::string, double> values;
};

// Only these need to be kept.
bool is_step_metric(std::string_view name);

// Refuses rows that give no step time.
StepLog step_log_from_metrics(const std::vector<MetricRow>& rows, const std::string& source,
                              const std::string& framework);

StepLog read_event_file(TextSource& bytes);

bool is_wandb_history(std::string_view head);
StepLog read_wandb_history(TextSource& text);

}  // namespace shakedown::formats
