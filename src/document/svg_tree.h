#pragma once

#include <string>

#include "document/plot.h"

namespace shakedown {

std::string svg_tree(const TreeChart& chart, double width);
double svg_tree_height(const TreeChart& chart);

}  // namespace shakedown
