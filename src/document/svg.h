#pragma once

#include <string>
#include <string_view>

#include "document/plot.h"
#include "document/scale.h"

// Inline SVG. A `style` names classes of report.css, which colours it.
namespace shakedown {

std::string to_svg(const Plot& plot);

// The plotting area. Labels go around it.
struct PlotFrame {
  double left;
  double right;
  double top;
  double bottom;
};
constexpr double below_frame = 44;

const char* series_name(Series series);
std::string svg_text(const char* style, double x, double y, std::string_view text);
std::string svg_line(const char* style, double x1, double y1, double x2, double y2);
std::string svg_box(const std::string& style, const PlotFrame& box, const std::string& hover = "");
std::string svg_x_axis(const Scale& scale, const std::string& label, const PlotFrame& frame);

struct Drawing {
  std::string elements;
  double height = 0;
};

// In svg_timelines.cpp.
Drawing draw_chart(const LaneChart& chart, double width);
Drawing draw_chart(const PhaseChart& chart, double width);
// In svg_maps.cpp.
Drawing draw_chart(const TreeChart& chart, double width);
Drawing draw_chart(const HeatMap& map, double width);
Drawing draw_chart(const TileMap& map, double width);

}  // namespace shakedown
