#pragma once

#include <string>

#include "document/plot.h"

namespace shakedown {

// Inline SVG that report.css colours.
std::string to_svg(const Plot& plot);

struct Drawing {
  std::string elements;
  double height = 0;
};

// The charts that have a file of their own.
Drawing draw_chart(const LaneChart& chart, double width);
Drawing draw_chart(const PhaseChart& chart, double width);
Drawing draw_chart(const TreeChart& chart, double width);
Drawing draw_chart(const HeatMap& map, double width);
Drawing draw_chart(const TileMap& map, double width);

}  // namespace shakedown
