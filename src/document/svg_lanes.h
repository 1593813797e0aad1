#pragma once

#include <string>

#include "document/plot.h"

namespace shakedown {

std::string svg_lanes(const LaneChart& chart, double width);
double svg_lanes_height(const LaneChart& chart);

}  // namespace shakedown
