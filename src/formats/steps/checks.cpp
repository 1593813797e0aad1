#include "formats/steps/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "core/text.h"

namespace shakedown::formats {
namespace {

std::size_t gaps_between_records(const StepLog& log) {
  std::size_t gaps = 0;
  for (std::size_t at = 1; at < log.records.size(); ++at) {
    if (log.records[at].step - log.records[at].steps > log.records[at - 1].step) ++gaps;
  }
  return gaps;
}

}  // namespace

void infer_global_batch(StepLog& log) {
  const std::optional<double> samples = log.records.front().samples;
  const auto is_alike = [&](const StepRecord& record) { return record.samples == samples; };
  if (samples && std::ranges::all_of(log.records, is_alike)) {
    log.settings.try_emplace(setting::global_batch, fmt::format("{}", *samples));
  }
}

bool has_timed_step(const StepLog& log) {
  return std::ranges::any_of(log.records, [](const auto& step) { return step.step_time_s > 0; });
}

bool skips_steps(const StepLog& log) {
  return log.records.size() > 1 && gaps_between_records(log) * 2 >= log.records.size();
}

bool averages_steps(const StepLog& log) {
  const auto means =
      std::ranges::count_if(log.records, [](const StepRecord& record) { return record.steps > 1; });
  return static_cast<std::size_t>(means) * 2 > log.records.size();
}

bool has_coarse_times(const StepLog& log) {
  constexpr double shortest_step_for_whole_seconds_s = 20;
  const StepRecord& last = log.records.back();
  const bool is_timed_by_clock = log.framework == "huggingface" || log.framework == "lightning" ||
                                 log.framework == "automodel";
  const double time_s = last.step_time_s * static_cast<double>(last.steps);
  return is_timed_by_clock && std::abs(time_s - std::round(time_s)) < 1e-7 &&
         last.step_time_s < shortest_step_for_whole_seconds_s;
}

void check_whole_log(StepLog& log) {
  if (log.records.empty()) return;
  const auto warn = [&](const std::string& text) {
    log.warnings.push_back(log.source + ": " + text);
  };
  infer_global_batch(log);
  if (log.sampled) return;
  if (const std::size_t gaps = gaps_between_records(log); gaps > 0) {
    warn("the step numbers jump in " + counted(gaps, "place") + ", so some steps are not logged");
  }
  if (has_coarse_times(log)) {
    warn("its clock counts whole seconds, so percentiles of these steps mean little");
  }
}

bool looks_whole(std::string_view line, std::string_view whole_line) {
  line = trim(line);
  if (line.ends_with("}}") || line.ends_with(']')) return true;
  const auto spaced = [](std::string_view text) {
    return replace_all(replace_all(replace_all(text, ",", " "), ";", " "), "|", " ");
  };
  const std::string now = spaced(line);
  const std::string before = spaced(whole_line);
  const auto words = split_words(now);
  const auto whole_words = split_words(before);
  if (whole_words.empty() || words.size() < whole_words.size()) return false;
  return words.back().size() >= whole_words.back().size() || words.back() == "ok";
}

}  // namespace shakedown::formats
