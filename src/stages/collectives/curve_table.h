#pragma once

#include <vector>

#include "document/table.h"
#include "stages/collectives/curves.h"

namespace shakedown::collectives {

Table curve_table(const std::vector<CurvePoint>& points);

// Of each curve, only the smallest size, the largest and the candidate's worst.
Table brief_curve_table(const std::vector<CurvePoint>& points);

}  // namespace shakedown::collectives
