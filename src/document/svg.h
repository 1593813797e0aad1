#pragma once

#include <string>

#include "document/plot.h"

namespace shakedown {

// Inline SVG that assets/report.css colours.
std::string to_svg(const Plot& plot);

}  // namespace shakedown
