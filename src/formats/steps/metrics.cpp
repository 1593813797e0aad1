#include "formats/steps/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/steps/step_log_reader.h"
#include "formats/steps/timeline.h"

namespace shakedown::formats {
namespace {

struct TimeMetric {
  std::string name;
  double unit_s = 1;
  // Of the steps since the point before.
  bool is_mean = false;
};

const std::vector<TimeMetric> time_metrics = {{"step_time_s"},
                                              {"step_time_ms", 0.001},
                                              {"iteration-time", 1, true},
                                              {"time_metrics/end_to_end(s)", 1, true},
                                              {"train_step_timing in s"},
                                              {"train_step_timing"},
                                              {"perf/step_time_seconds"}};

const std::vector<std::string> loss_metrics = {
    "lm loss",       "reduced_train_loss", "loss_metrics/global_avg_loss",
    "learning/loss", "train/loss",         "train_loss",
    "loss/train",    "Loss/train",         "training_loss",
    "loss"};

const std::map<std::string, std::string> setting_metrics = {
    {"batch-size", setting::global_batch},        {"global_batch", setting::global_batch},
    {"global_batch_size", setting::global_batch}, {"sequence_length", setting::sequence_length},
    {"world-size", setting::world_size},          {"world_size", setting::world_size}};

// The values of one step, which a tracker may store one by one.
struct MetricStep : MetricRow {
  // The series that marks the steps has a point here.
  bool is_marked = false;

  std::optional<double> value(const std::string& name) const {
    const auto found = values.find(name);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }
};

std::vector<MetricStep> steps_marked_by(const std::string& series,
                                        const std::vector<MetricRow>& rows) {
  std::vector<MetricStep> steps;
  for (const MetricRow& row : rows) {
    if (row.values.empty()) continue;
    if (steps.empty() || steps.back().step != row.step) steps.push_back({row});
    MetricStep& step = steps.back();
    step.values.insert(row.values.begin(), row.values.end());
    if (step.is_marked || !row.values.contains(series)) continue;
    step.is_marked = true;
    step.timestamp_s = row.timestamp_s;
    step.line = row.line;
  }
  return steps;
}

// Trackers thin a long history out at random, unless asked for all of it.
bool has_uneven_gaps(const std::vector<MetricStep>& steps) {
  std::set<std::int64_t> gaps;
  std::optional<std::int64_t> before;
  for (const MetricStep& step : steps) {
    if (!step.is_marked) continue;
    if (before && step.step > *before) gaps.insert(step.step - *before);
    before = step.step;
  }
  // The first and the last gap of a run may be short.
  return gaps.size() > 3;
}

void add_metric_steps(const std::vector<MetricStep>& steps, const TimeMetric* time,
                      const std::string& source, Timeline& timeline) {
  const bool thinned = has_uneven_gaps(steps);
  timeline.log().sampled = thinned && time != nullptr;
  if (thinned) timeline.warn(source + ": steps are missing; export the whole history");
  std::optional<std::int64_t> before;
  for (const MetricStep& step : steps) {
    const JobLine line{"", source, step.line, std::nullopt};
    for (const auto& [metric, name] : setting_metrics) {
      if (const auto value = step.value(metric)) timeline.set_count(name, fmt::to_string(*value));
    }
    const bool bad_loss = std::ranges::any_of(loss_metrics, [&](const std::string& name) {
      return !std::isfinite(step.value(name).value_or(0));
    });
    if (!step.is_marked) {
      if (bad_loss) timeline.fail_newest_step(line);
      continue;
    }
    if (before && step.step < *before) timeline.start_over(line);
    before = step.step;
    Sighting sighting{.step = step.step, .timestamp_s = step.timestamp_s, .nan_losses = bad_loss};
    if (time != nullptr) {
      const double value = step.value(time->name).value_or(0);
      if (!std::isfinite(value) || value < 0) {
        throw bad_input(line.where(),
                        fmt::format("{} is {} at step {}", time->name, value, step.step),
                        "check the job's timer");
      }
      sighting.step_time_s = value * time->unit_s;
      sighting.is_mean = time->is_mean && !thinned;
    }
    timeline.add(sighting, line);
  }
}

}  // namespace

bool is_step_metric(std::string_view name) {
  return std::ranges::count(time_metrics, name, &TimeMetric::name) > 0 ||
         std::ranges::count(loss_metrics, name) > 0 || setting_metrics.contains(std::string(name));
}

StepLog step_log_from_metrics(const std::vector<MetricRow>& rows, const std::string& source,
                              const std::string& framework) {
  const auto is_logged = [&](const std::string& name) {
    return std::ranges::any_of(rows, [&](const auto& row) { return row.values.contains(name); });
  };
  const auto time = std::ranges::find_if(time_metrics, is_logged, &TimeMetric::name);
  const auto loss = std::ranges::find_if(loss_metrics, is_logged);
  Timeline timeline(source, framework);
  if (time != time_metrics.end()) {
    add_metric_steps(steps_marked_by(time->name, rows), &*time, source, timeline);
  } else if (loss != loss_metrics.end()) {
    timeline.warn(fmt::format("{}: no step time is logged, so it is taken from the clock of {}",
                              source, *loss));
    add_metric_steps(steps_marked_by(*loss, rows), nullptr, source, timeline);
  }
  StepLog log = timeline.log();
  if (!has_timed_step(log)) {
    throw bad_input({source}, "the " + framework + " series give no step time",
                    "log a scalar step_time_s at every step, or export the training loss with its "
                    "timestamps");
  }
  check_whole_log(log);
  return log;
}

}  // namespace shakedown::formats
