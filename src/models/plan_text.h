#pragma once

#include <string>

#include "core/fields.h"
#include "document/table.h"
#include "models/worksheet.h"

namespace shakedown::models {

// "56 s", "1.12 TB", "87.7%".
std::string quantity_text(double value, Unit unit);

Table inputs_table(const Worksheet& sheet);
Table results_table(const Worksheet& sheet);
Table comparison_table(const Comparison& comparison);

std::string worksheet_text(const Worksheet& sheet);
// A pilot's bill for one run in a line, and its choices if it has any.
std::string cost_summary(const Worksheet& cost);
// Results and comparisons by their keys, then `ranges`, `inputs`, `formulas` and `notes`.
Json worksheet_json(const Worksheet& sheet);

}  // namespace shakedown::models
