#include "formats/steps/progress_bar.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "text/regex.h"

namespace shakedown::formats {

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
