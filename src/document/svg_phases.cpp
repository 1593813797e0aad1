#include <fmt/format.h>

#include "document/markup.h"
#include "document/scale.h"
#include "document/svg.h"

namespace shakedown {
namespace {

constexpr double phases_top = 44;
constexpr double phases_left = 76;
constexpr double phase_row_height = 58;
constexpr double phase_bar_height = 24;
constexpr double phase_letter_width = 6.6;

std::string phase_box(std::size_t kind, double x, double y, double width, double height,
                      const std::string& hover) {
  return fmt::format(
      R"(<rect class="phase phase-{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}">{}</rect>)",
      kind, x, y, width, height, text_element("title", hover));
}

std::string phase_rule(const char* style, double x, double top, double bottom) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {}V{}"/>)", style, x, top, bottom);
}

std::string phase_legend(const PhaseChart& chart) {
  std::string svg;
  double x = phases_left;
  for (std::size_t kind = 0; kind < chart.names.size(); ++kind) {
    const std::string& name = chart.names[kind];
    svg += phase_box(kind, x, 4, 12, 12, name) + svg_text("", x + 17, 14, name);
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
    svg += phase_box(phase.kind, x, top, std::max(scale.position(start_s) - x, 1.5),
                     phase_bar_height, phase.hover);
  }
  for (const PhaseChart::Tick& tick : row.ticks) {
    svg += fmt::format(R"(<circle class="tick{}" cx="{:.1f}" cy="{}" r="3.5">{}</circle>)",
                       tick.hollow ? " hollow" : "", scale.position(tick.at_s),
                       top + phase_bar_height + 11, text_element("title", tick.hover));
  }
  return svg;
}

double phases_bottom(const PhaseChart& chart) {
  return phases_top + phase_row_height * static_cast<double>(chart.rows.size());
}

}  // namespace

Drawing draw_chart(const PhaseChart& chart, double width) {
  const double right = width - 20;
  const double bottom = phases_bottom(chart);
  const Scale scale({}, phase_chart_extent(chart), phases_left, right);
  std::string svg = phase_legend(chart);
  for (const Scale::Tick& tick : scale.ticks(7)) {
    svg += phase_rule("grid", tick.position, phases_top, bottom) +
           svg_text("middle", tick.position, bottom + 17, tick.label);
  }
  svg += fmt::format(R"(<path class="axis" d="M{} {}H{}"/>)", phases_left, bottom, right) +
         svg_text("middle", (phases_left + right) / 2, bottom + 37, chart.axis_label);
  double top = phases_top + 8;
  for (const PhaseChart::Row& row : chart.rows) {
    svg += phase_row(row, scale, top);
    top += phase_row_height;
  }
  if (chart.limit_s) {
    const double x = scale.position(*chart.limit_s);
    svg += phase_rule("limit", x, phases_top - 4, bottom) +
           svg_text("end strong", x, phases_top - 9, chart.limit_label);
  }
  return {svg, bottom + 44};
}

}  // namespace shakedown
