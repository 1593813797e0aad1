#include <fmt/format.h>

#include <algorithm>

#include "document/markup.h"
#include "document/scale.h"
#include "document/svg.h"

namespace shakedown {
namespace {

constexpr double lanes_top = 44;
constexpr double lane_pitch = 62;
// Of a lane's pitch. Its name stands above.
constexpr double lane_depth = 42;
constexpr double lanes_left = 74;

// Where the columns lie across the page, and the lanes down it.
struct LaneGrid {
  double right;
  double column_width;
  double bottom;

  double x(std::size_t column) const {
    return lanes_left + column_width * static_cast<double>(column);
  }
  std::string box(const char* style, std::size_t from, std::size_t to,
                  const std::string& inside = "") const {
    return fmt::format(R"(<path class="{}" d="M{:.1f} {}H{:.1f}V{}H{:.1f}z">{}</path>)", style,
                       x(from), lanes_top, x(to), bottom, x(from), inside);
  }
};

// Level across each column, and broken where a value is unknown.
std::string lane_trace(const char* style, const std::vector<std::optional<double>>& values,
                       double top_value, double floor, const LaneGrid& grid) {
  std::string path;
  bool is_drawing = false;
  for (std::size_t column = 0; column < values.size(); ++column) {
    const std::optional<double>& value = values[column];
    if (value) {
      const double y = floor - (top_value > 0 ? lane_depth * *value / top_value : 0);
      path +=
          is_drawing ? fmt::format("V{:.1f}", y) : fmt::format("M{:.1f} {:.1f}", grid.x(column), y);
      path += fmt::format("H{:.1f}", grid.x(column + 1));
    }
    is_drawing = value.has_value();
  }
  return path.empty() ? "" : fmt::format(R"(<path class="{}" d="{}"/>)", style, path);
}

std::string svg_lane(const LaneChart::Lane& lane, double floor, const LaneGrid& grid) {
  return svg_text("strong", lanes_left, floor - lane_depth - 5, lane.label) +
         svg_text("end", lanes_left - 6, floor - lane_depth + 8, lane.top_label) +
         svg_text("end", lanes_left - 6, floor + 2, "0") +
         fmt::format(R"(<path class="grid" d="M{0} {1}H{2}M{0} {3}H{2}"/>)", lanes_left, floor,
                     grid.right, floor - lane_depth) +
         lane_trace("trace mean", lane.mean, lane.top, floor, grid) +
         lane_trace("trace", lane.worst, lane.top, floor, grid);
}

std::string lanes_legend(const LaneChart& chart, double right) {
  const double x = right - 300;
  return fmt::format(
             R"(<path class="trace" d="M{0} 8h20"/><path class="trace mean" d="M{1} 8h20"/>)"
             R"(<path class="failing" d="M{2} 1h14v14h-14z"/>)",
             x, x + 90, x + 180) +
         svg_text("", x + 26, 12, "worst") + svg_text("", x + 116, 12, "mean") +
         svg_text("", x + 200, 12, chart.marked_label);
}

std::string lanes_time_axis(const LaneChart& chart, const LaneGrid& grid) {
  const double end = chart.column_width * static_cast<double>(chart.columns.size());
  const Scale scale({.from_zero = true}, {end}, 0, 1);
  const double stretch = (grid.right - lanes_left) / scale.position(end);
  std::string svg;
  for (const Scale::Tick& tick : scale.ticks(8)) {
    const double x = lanes_left + tick.position * stretch;
    if (x > grid.right + 0.5) continue;
    svg += fmt::format(R"(<path class="axis" d="M{:.1f} {}v5"/>)", x, grid.bottom) +
           svg_text("middle", x, grid.bottom + 19, tick.label);
  }
  return svg + svg_text("middle", (lanes_left + grid.right) / 2, grid.bottom + 38, chart.x_label);
}

// "candidate 2" shrinks to "cand. 2", and then to nothing.
std::string label_within(const std::string& label, double room) {
  const std::size_t space = std::min(label.rfind(' '), label.size());
  const std::string brief = space > 5 ? label.substr(0, 4) + "." + label.substr(space) : label;
  for (const std::string& choice : {label, brief}) {
    if (room > 6.2 * static_cast<double>(choice.size()) + 4) return choice;
  }
  return "";
}

std::string lanes_phases(const LaneChart& chart, const LaneGrid& grid) {
  std::string svg;
  for (const LaneChart::Phase& phase : chart.phases) {
    const double from = lanes_left + phase.span.low / chart.column_width * grid.column_width;
    const double room = (phase.span.high - phase.span.low) / chart.column_width * grid.column_width;
    svg +=
        fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", from, lanes_top - 18, grid.bottom);
    const std::string label = label_within(phase.label, room);
    if (!label.empty()) svg += svg_text("", from + 3, lanes_top - 6, label);
  }
  return svg;
}

double lanes_bottom(const LaneChart& chart) {
  return lanes_top + lane_pitch * static_cast<double>(chart.lanes.size());
}

}  // namespace

Drawing draw_chart(const LaneChart& chart, double width) {
  if (chart.columns.empty()) return {"", lanes_bottom(chart) + 44};
  const double right = width - 8;
  const LaneGrid grid{right, (right - lanes_left) / static_cast<double>(chart.columns.size()),
                      lanes_bottom(chart)};
  std::string svg = lanes_legend(chart, right) + lanes_phases(chart, grid);
  for (std::size_t from = 0, to = 0; from < chart.columns.size(); from = std::max(to, from + 1)) {
    for (to = from; to < chart.columns.size() && chart.columns[to].is_marked;) ++to;
    if (to > from) svg += grid.box("failing", from, to);
  }
  double floor = lanes_top;
  for (const LaneChart::Lane& lane : chart.lanes) svg += svg_lane(lane, floor += lane_pitch, grid);
  svg += lanes_time_axis(chart, grid);
  for (std::size_t i = 0; i < chart.columns.size(); ++i)
    svg += grid.box("column", i, i + 1, text_element("title", chart.columns[i].hover));
  return {fmt::format(R"(<g class="{}">{}</g>)",
                      !chart.series                       ? "both"
                      : *chart.series == Series::baseline ? "baseline"
                                                          : "candidate",
                      svg),
          lanes_bottom(chart) + 44};
}

}  // namespace shakedown
