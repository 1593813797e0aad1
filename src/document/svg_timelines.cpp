#include <fmt/format.h>

#include <algorithm>

#include "document/markup.h"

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
                  const std::string& hover = "") const {
    return svg_box(style, {x(from), x(to), lanes_top, bottom}, hover);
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
  return svg_line("trace", x, 8, x + 20, 8) + svg_text("", x + 26, 12, "worst") +
         svg_line("trace mean", x + 90, 8, x + 110, 8) + svg_text("", x + 116, 12, "mean") +
         svg_box("failing", {x + 180, x + 194, 1, 15}) +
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
    svg += svg_line("axis", x, grid.bottom, x, grid.bottom + 5) +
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
    svg += svg_line("grid", from, lanes_top - 18, from, grid.bottom);
    const std::string label = label_within(phase.label, room);
    if (!label.empty()) svg += svg_text("", from + 3, lanes_top - 6, label);
  }
  return svg;
}

constexpr double phases_top = 44;
constexpr double phases_left = 76;
constexpr double phase_row_height = 58;
constexpr double phase_bar_height = 24;
constexpr double phase_letter_width = 6.6;

std::string phase_style(std::size_t kind) { return fmt::format("phase phase-{}", kind); }

std::string phase_legend(const PhaseChart& chart) {
  std::string svg;
  double x = phases_left;
  for (std::size_t kind = 0; kind < chart.names.size(); ++kind) {
    const std::string& name = chart.names[kind];
    svg += svg_box(phase_style(kind), {x, x + 12, 4, 16}, name) + svg_text("", x + 17, 14, name);
    x += 36 + phase_letter_width * static_cast<double>(name.size());
  }
  return svg;
}

std::vector<double> phase_chart_extent(const PhaseChart& chart) {
  std::vector<double> ends = {0};
  for (const PhaseChart::Row& row : chart.rows) {
    double end_s = 0;
    for (const PhaseChart::Phase& phase : row.phases) end_s += phase.length_s;
    ends.push_back(end_s);
    for (const PhaseChart::Tick& tick : row.ticks) ends.push_back(tick.at_s);
  }
  if (chart.limit_s) ends.push_back(*chart.limit_s);
  return ends;
}

std::string phase_row(const PhaseChart::Row& row, const Scale& scale, double top) {
  std::string svg = svg_text("end", phases_left - 10, top + 16, row.label);
  double start_s = 0;
  for (const PhaseChart::Phase& phase : row.phases) {
    const double x = scale.position(start_s);
    start_s += phase.length_s;
    // The shortest phase still shows.
    const double end = std::max(scale.position(start_s), x + 1.5);
    svg += svg_box(phase_style(phase.kind), {x, end, top, top + phase_bar_height}, phase.hover);
  }
  for (const PhaseChart::Tick& tick : row.ticks) {
    svg += fmt::format(R"(<circle class="tick{}" cx="{:.1f}" cy="{}" r="3.5">{}</circle>)",
                       tick.hollow ? " hollow" : "", scale.position(tick.at_s),
                       top + phase_bar_height + 11, text_element("title", tick.hover));
  }
  return svg;
}

}  // namespace

Drawing draw_chart(const LaneChart& chart, double width) {
  const double bottom = lanes_top + lane_pitch * static_cast<double>(chart.lanes.size());
  if (chart.columns.empty()) return {"", bottom + below_frame};
  const double right = width - 8;
  const LaneGrid grid{right, (right - lanes_left) / static_cast<double>(chart.columns.size()),
                      bottom};
  std::string svg = lanes_legend(chart, right) + lanes_phases(chart, grid);
  for (std::size_t from = 0, to = 0; from < chart.columns.size(); from = std::max(to, from + 1)) {
    for (to = from; to < chart.columns.size() && chart.columns[to].is_marked;) ++to;
    if (to > from) svg += grid.box("failing", from, to);
  }
  double floor = lanes_top;
  for (const LaneChart::Lane& lane : chart.lanes) svg += svg_lane(lane, floor += lane_pitch, grid);
  svg += lanes_time_axis(chart, grid);
  for (std::size_t i = 0; i < chart.columns.size(); ++i)
    svg += grid.box("column", i, i + 1, chart.columns[i].hover);
  const char* style = chart.series ? series_name(*chart.series) : "both";
  return {fmt::format(R"(<g class="{}">{}</g>)", style, svg), bottom + below_frame};
}

Drawing draw_chart(const PhaseChart& chart, double width) {
  const double bottom = phases_top + phase_row_height * static_cast<double>(chart.rows.size());
  const PlotFrame frame{phases_left, width - 20, phases_top, bottom};
  const Scale scale({}, phase_chart_extent(chart), frame.left, frame.right);
  std::string svg = phase_legend(chart) + svg_x_axis(scale, chart.axis_label, frame);
  double top = phases_top + 8;
  for (const PhaseChart::Row& row : chart.rows) {
    svg += phase_row(row, scale, top);
    top += phase_row_height;
  }
  if (chart.limit_s) {
    const double x = scale.position(*chart.limit_s);
    svg += svg_line("limit", x, phases_top - 4, x, bottom) +
           svg_text("end strong", x, phases_top - 9, chart.limit_label);
  }
  return {svg, bottom + below_frame};
}

}  // namespace shakedown
