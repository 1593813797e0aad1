#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/fields.h"
#include "document/document.h"
#include "models/worksheet.h"

// A worksheet for people and for programs.
namespace shakedown::models {

// "56 s", "1.12 TB", "87.7%".
std::string quantity_text(double value, Unit unit);

Table inputs_table(const Worksheet& sheet);
Table results_table(const Worksheet& sheet);
Table comparison_table(const Comparison& comparison);

Blocks worksheet_blocks(const std::string& answer, const Worksheet& sheet);
// "$60.00 a run, $1,200 in all". Empty where no bill is known.
std::string bills_text(const Worksheet& cost);
// A pilot's bill for one run in a line, and its choices if it has any.
Blocks cost_blocks(const Worksheet& cost);

// Keys in the order in which they were added.
template <typename T>
struct InOrder : std::vector<std::pair<std::string, T>> {
  using key_type = std::string;
  using mapped_type = T;
};

using FigureValue = std::optional<std::variant<bool, std::int64_t, double, std::string>>;
using FigureRows = std::vector<InOrder<FigureValue>>;

struct InputRecord {
  FigureValue value;
  Origin origin = Origin::assumed;
  std::string source;
};
SHAKEDOWN_FIELDS(InputRecord, value, origin, source)

SHAKEDOWN_ENUM(Basis, model)

struct WorksheetRecord {
  Basis basis = Basis::model;
  // Each result and comparison stands under its own key.
  Flat<InOrder<std::variant<FigureValue, FigureRows>>> results;
  InOrder<Range> ranges;
  InOrder<InputRecord> inputs;
  std::vector<std::string> formulas;
  std::vector<std::string> notes;
};
SHAKEDOWN_FIELDS(WorksheetRecord, basis, results, ranges, inputs, formulas, notes)

WorksheetRecord record_of(const Worksheet& sheet);

}  // namespace shakedown::models
