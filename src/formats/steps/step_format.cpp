#include "formats/steps/step_format.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"
#include "formats/log_line.h"
#include "text/regex.h"

namespace shakedown::formats {

std::optional<double> number_in(Word word) { return parse_finite(word.value_or("")); }

std::optional<std::int64_t> count_in(Word word) {
  const std::optional<double> number = number_in(word);
  if (!number || *number < 0 || *number > 1e15 || *number != std::floor(*number)) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(*number);
}

bool is_not_finite(Word word) {
  std::string name = to_lower(word.value_or(""));
  if (name.starts_with('-') || name.starts_with('+')) name.erase(0, 1);
  if (name.ends_with('.')) name.pop_back();
  return name == "nan" || name == "inf" || name == "infinity";
}

std::optional<double> step_time_in(Word word, const JobLine& line, Timeline& timeline) {
  const std::optional<double> time = number_in(word);
  if (is_not_finite(word) || time.value_or(0) < 0) {
    throw bad_input(line.where(),
                    "the step time is " + in_quotes(word.value_or("")) + ", which no step can take",
                    "correct or remove the line, and check the job's timer");
  }
  if (!time) timeline.warn(to_string(line.where()) + ": a garbled step line was left out");
  return time;
}

bool apply_status(std::string_view status, Sighting& sighting) {
  const std::string name = to_lower(status);
  sighting.marked_failed = name == "failed";
  sighting.marked_retried = name == "retried";
  return name.empty() || name == "ok" || sighting.marked_failed || sighting.marked_retried;
}

std::optional<double> timestamp_in(std::string_view word) {
  std::optional<double> time = parse_finite(word);
  if (!time) return find_timestamp(word);
  // In seconds this would be past the year 5000.
  while (*time > 1e11) *time /= 1000;
  return time;
}

std::string canonical_precision(std::string_view name) {
  std::string lower = to_lower(name);
  if (lower.starts_with("torch.")) lower.erase(0, lower.find('.') + 1);
  if (lower.ends_with("-mixed")) lower.erase(lower.rfind('-'));
  if (lower == "bfloat16") return "bf16";
  if (lower == "float16" || lower == "16" || lower == "half") return "fp16";
  if (lower == "float32" || lower == "32" || lower == "32-true") return "fp32";
  return lower;
}

std::string checkpoint_policy_of(Word interval) {
  const auto steps = static_cast<std::size_t>(count_in(interval).value_or(0));
  return steps == 0 ? "none" : "every " + counted(steps, "step");
}

std::optional<BarDrawing> bar_in(const JobLine& line) {
  if (line.is_nested_bar || !contains(line.text, "| ") || !contains(line.text, " [")) return {};
  static const Regex drawing(
      R"( *(?:\d+%)?\|[^|]*\| *(\d{1,15})/(\d{1,15}|\?) \[([\d:]+)<[\d:?]+, *)"
      R"((?:([\d.]+|\?)it/s|[\d.]+s/it)([^\]]*)\])");
  const Groups found = drawing.search(line.text);
  if (!found) return std::nullopt;
  BarDrawing bar{.before = {line.text.data(), found[0].data()},
                 .count = found.integer(1),
                 .total = parse_integer(found[2]),
                 .rate = parse_finite(found[4]),
                 .postfix = found[5]};
  for (const std::string_view part : split(found[3], ':')) {
    bar.elapsed_s = bar.elapsed_s * 60 + parse_finite(part).value_or(0);
  }
  return bar;
}

void BarClock::start_next_bar() {
  origin_s_ = latest_s_;
  has_arrival_ = false;
}

double BarClock::time_of(double elapsed_s, const JobLine& line) {
  if (line.clock_s && !std::exchange(has_arrival_, true)) {
    origin_s_ = std::max(origin_s_, *line.clock_s - elapsed_s);
  }
  const double shown_s = origin_s_ + elapsed_s;
  // Drawings that a buffer has held back arrive at once, so the bar's own clock bounds them.
  const double time_s =
      line.clock_s ? std::clamp(*line.clock_s, shown_s - 1.5, shown_s + 1.5) : shown_s;
  latest_s_ = std::max(latest_s_, time_s);
  return time_s;
}

}  // namespace shakedown::formats
