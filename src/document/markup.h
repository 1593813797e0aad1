#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/plot.h"

// The parts of HTML and of inline SVG. A `style` names classes of report.css, which colours it.
namespace shakedown {

// Safe as the text of an HTML or SVG element, and as a quoted attribute.
std::string escape_markup(std::string_view text);

// `text`, escaped, between the tags of `name`.
std::string text_element(std::string_view name, std::string_view text);

// At most `most` letters of a label. Hosts and network nodes differ at their ends.
std::string tail_of_name(const std::string& name, std::size_t most);

std::string to_svg(const Plot& plot);

// Lays an axis that covers `values` along the pixels from `start` to `end`.
class Scale {
 public:
  struct Tick {
    double position;
    std::string label;
  };

  Scale(Axis axis, std::vector<double> values, double start, double end);

  bool can_show(double value) const;
  // A value beyond the axis lands on its end.
  double position(double value) const;
  std::vector<Tick> ticks(int about) const;

 private:
  double flatten(double value) const;
  std::vector<double> linear_ticks(int about) const;
  std::vector<double> logarithmic_ticks(int about) const;
  std::string label(double value, double step) const;

  Axis axis_;
  double start_;
  double end_;
  // Flattened.
  double low_ = 0;
  double high_ = 1;
};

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
