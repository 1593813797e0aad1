#include "formats/steps/progress_bar.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/text.h"

namespace shakedown::formats {

std::optional<BarDrawing> bar_in(const JobLine& line) {
  if (line.is_nested_bar || !contains(line.text, "| ") || !contains(line.text, " [")) return {};
  static const RE2 drawing(R"( *(?:\d+%)?\|[^|]*\| *(\d{1,15})/(\d{1,15}|\?) \[([\d:]+)<[\d:?]+, *)"
                           R"((?:([\d.]+|\?)it/s|[\d.]+s/it)([^\]]*)\])",
                           RE2::Latin1);
  std::array<re2::StringPiece, 6> groups;
  if (!drawing.Match({line.text.data(), line.text.size()}, 0, line.text.size(), RE2::UNANCHORED,
                     groups.data(), static_cast<int>(groups.size()))) {
    return std::nullopt;
  }
  const auto group = [&](std::size_t at) {
    return std::string_view(groups.at(at).data(), groups.at(at).size());
  };
  BarDrawing bar{
      .before = line.text.substr(0, static_cast<std::size_t>(groups[0].data() - line.text.data())),
      .count = parse_integer(group(1)).value_or(0),
      .total = parse_integer(group(2)),
      .rate = parse_finite(group(4)),
      .postfix = group(5)};
  for (const std::string_view part : split(group(3), ':')) {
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
