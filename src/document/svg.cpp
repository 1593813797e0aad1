
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "document/markup.h"

namespace shakedown {
namespace {

// A circle for the baseline and a diamond for the candidate.
std::string svg_marker(Series series, double x, double y, double radius,
                       const std::string& hover = "") {
  const std::string title = hover.empty() ? "" : text_element("title", hover);
  if (series == Series::baseline) {
    return fmt::format(R"(<circle class="mark" cx="{:.1f}" cy="{:.1f}" r="{}">{}</circle>)", x, y,
                       radius, title);
  }
  return fmt::format(
      R"(<path class="mark" d="M{0:.1f} {1:.1f}l{2} {2} -{2} {2} -{2} -{2}z">{3}</path>)", x,
      y - radius * 1.25, radius * 1.25, title);
}

std::string svg_legend(const Legend& legend, const std::set<Series>& shown, double right) {
  std::string svg;
  double x = right + 14;
  for (auto series = shown.rbegin(); series != shown.rend(); ++series) {
    const std::string& name = *series == Series::baseline ? legend.baseline : legend.candidate;
    x -= 28 + 6.6 * static_cast<double>(name.size());
    svg += fmt::format(R"(<g class="{}">{}{}</g>)", series_name(*series),
                       svg_marker(*series, x, 10, 4.5), svg_text("", x + 10, 14, name));
  }
  return svg;
}

std::string svg_y_axis(const Scale& scale, const std::string& label, const PlotFrame& frame) {
  std::string svg = svg_text("", 0, 14, label);
  for (const Scale::Tick& tick : scale.ticks(4)) {
    svg += svg_line("grid", frame.left, tick.position, frame.right, tick.position);
    svg += svg_text("end", frame.left - 8, tick.position + 4, tick.label);
  }
  return svg;
}

std::string svg_limit(const RangeChart::Limit& limit, const Scale& scale, const PlotFrame& frame) {
  const double x = scale.position(limit.value);
  PlotFrame failing = frame;
  (limit.is_floor ? failing.right : failing.left) = x;
  const double half_label = 3.4 * static_cast<double>(limit.label.size());
  const double label_x = std::min(std::max(x, half_label), frame.right - half_label);
  return svg_box("failing", failing) + svg_line("limit", x, frame.top - 4, x, frame.bottom) +
         svg_text("middle strong", label_x, frame.top - 9, limit.label);
}

std::string svg_row(const RangeChart::Row& row, const Scale& scale, const PlotFrame& frame,
                    double y) {
  const auto span = [&](const char* style, const std::optional<Span>& range) {
    if (!range) return std::string();
    return svg_line(style, scale.position(range->low), y, scale.position(range->high), y);
  };
  return fmt::format(
      R"(<g class="row {}">{}{}{}{}{}{}</g>)", series_name(row.series),
      text_element("title", row.hover), svg_line("reach", frame.left, y, frame.right, y),
      svg_text("end", frame.left - 10, y + 4, row.label), span("whisker", row.whisker),
      span("bar", row.bar), svg_marker(row.series, scale.position(row.value), y, 6));
}

Drawing draw_chart(const RangeChart& chart, double width) {
  constexpr double row_height = 24;
  std::size_t longest_label = 0;
  std::set<Series> shown;
  std::vector<double> values;
  for (const RangeChart::Row& row : chart.rows) {
    longest_label = std::max(longest_label, row.label.size());
    shown.insert(row.series);
    values.push_back(row.value);
    if (row.bar) values.insert(values.end(), {row.bar->low, row.bar->high});
    if (row.whisker) values.insert(values.end(), {row.whisker->low, row.whisker->high});
  }
  if (chart.parity) values.push_back(*chart.parity);
  // Some of the failing side always shows.
  if (const auto& limit = chart.limit)
    values.insert(values.end(), {limit->value * 0.96, limit->value * 1.04});
  const PlotFrame frame{.left = 16 + 6.6 * static_cast<double>(longest_label),
                        .right = width - 20,
                        .top = 26,
                        .bottom = 42 + row_height * static_cast<double>(chart.rows.size())};
  const Scale scale(chart.axis, values, frame.left, frame.right);
  std::string svg = svg_x_axis(scale, chart.axis.label, frame);
  svg += chart.limit ? svg_limit(*chart.limit, scale, frame)
                     : svg_legend(chart.legend, shown, frame.right);
  if (chart.parity) {
    const double x = scale.position(*chart.parity);
    svg += svg_line("parity", x, frame.top, x, frame.bottom);
  }
  double y = frame.top + 20;
  for (const RangeChart::Row& row : chart.rows) {
    svg += svg_row(row, scale, frame, y);
    y += row_height;
  }
  return {svg, frame.bottom + below_frame};
}

// A label moves down until it is clear of those before it, whose places are `taken`.
std::string svg_point_label(const std::string& label, double x, double y, const PlotFrame& frame,
                            std::vector<std::pair<double, double>>& taken) {
  const auto is_near = [&](const auto& other) {
    return std::abs(other.first - x) < 140 && std::abs(other.second - y) < 13;
  };
  while (std::ranges::any_of(taken, is_near)) y += 14;
  taken.emplace_back(x, y);
  const bool is_left = x > (frame.left + frame.right) / 2;
  return svg_text(is_left ? "end strong" : "strong", x + (is_left ? -9 : 9), y,
                  tail_of_name(label, 20));
}

Drawing draw_chart(const LineChart& chart, double width) {
  const PlotFrame frame{.left = 58, .right = width - 20, .top = 32, .bottom = 200};
  std::vector<double> xs;
  std::vector<double> ys;
  std::set<Series> shown;
  for (const LineChart::Line& line : chart.lines) {
    shown.insert(line.series);
    for (const LineChart::Point& point : line.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
      if (point.across) xs.insert(xs.end(), {point.across->low, point.across->high});
      if (point.up) ys.insert(ys.end(), {point.up->low, point.up->high});
    }
  }
  const Scale across(chart.x, xs, frame.left, frame.right);
  const Scale up(chart.y, ys, frame.bottom, frame.top);
  std::string svg = svg_x_axis(across, chart.x.label, frame) +
                    svg_y_axis(up, chart.y.label, frame) +
                    svg_legend(chart.legend, shown, frame.right);
  for (const double mark : chart.marks) {
    const double x = across.position(mark);
    svg += svg_line("parity", x, frame.top, x, frame.bottom);
  }
  std::vector<std::pair<double, double>> labels;
  for (const LineChart::Line& line : chart.lines) {
    std::string corners;
    std::string marks;
    for (const LineChart::Point& point : line.points) {
      if (!across.can_show(point.x) || !up.can_show(point.y)) continue;
      const double x = across.position(point.x);
      const double y = up.position(point.y);
      corners += fmt::format("{:.1f},{:.1f} ", x, y);
      if (const auto& span = point.across)
        marks += svg_line("whisker", across.position(span->low), y, across.position(span->high), y);
      if (const auto& span = point.up)
        marks += svg_line("whisker", x, up.position(span->low), x, up.position(span->high));
      marks += svg_marker(line.series, x, y, 4, point.hover);
      if (!point.label.empty()) marks += svg_point_label(point.label, x, y - 9, frame, labels);
    }
    svg += fmt::format(R"(<g class="{}{}"><polyline points="{}"/>{}</g>)", series_name(line.series),
                       chart.dense && line.points.size() > 1 ? " dense" : "", corners, marks);
  }
  return {svg, frame.bottom + below_frame};
}

}  // namespace

const char* series_name(Series series) {
  return series == Series::baseline ? "baseline" : "candidate";
}

std::string svg_text(const char* style, double x, double y, std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, x, y,
                     escape_markup(text));
}

std::string svg_line(const char* style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2,
                     y2);
}

std::string svg_box(const std::string& style, const PlotFrame& box, const std::string& hover) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}H{:.1f}V{:.1f}H{:.1f}z">{}</path>)",
                     style, box.left, box.top, box.right, box.bottom, box.left,
                     hover.empty() ? "" : text_element("title", hover));
}

std::string svg_x_axis(const Scale& scale, const std::string& label, const PlotFrame& frame) {
  std::string svg;
  for (const Scale::Tick& tick : scale.ticks(frame.right - frame.left > 400 ? 7 : 4)) {
    svg += svg_line("grid", tick.position, frame.top, tick.position, frame.bottom);
    svg += svg_text("middle", tick.position, frame.bottom + 17, tick.label);
  }
  return svg + svg_line("axis", frame.left, frame.bottom, frame.right, frame.bottom) +
         svg_text("middle", (frame.left + frame.right) / 2, frame.bottom + 37, label);
}

std::string to_svg(const Plot& plot) {
  const double width = plot.half_width ? 380 : 820;
  const Drawing drawing =
      std::visit([&](const auto& chart) { return draw_chart(chart, width); }, plot.chart);
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", width,
                     drawing.height, escape_markup(plot.title), drawing.elements);
}

}  // namespace shakedown
