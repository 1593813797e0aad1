#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/fields.h"

// What every planner returns. Only an input can be a measurement: a result is a model's figure.
namespace shakedown::models {

// Values are held in seconds, bytes, bits a second, dollars, and shares from 0 to 1.
enum class Unit {
  count,
  number,
  share,
  seconds,
  bytes,
  bits_per_s,
  bytes_per_s,
  usd,
  yes_no,
  text
};

SHAKEDOWN_ENUM(Origin, measured, given, assumed)

struct Range {
  double low = 0;
  double high = 0;
};
SHAKEDOWN_FIELDS(Range, low, high)

// A model's figure, and the ends of its range.
struct Outlook {
  double value = 0;
  double low = 0;
  double high = 0;

  Range range() const { return {low, high}; }
};

struct Figure {
  // The JSON key, which carries the unit.
  std::string key;
  // In a comparison, a figure without one is for programs only.
  std::string label;
  Unit unit = Unit::number;
  // Empty where it is unknown, and for Unit::text.
  std::optional<double> value;
  std::optional<Range> range;
  std::optional<std::string> text;
};

inline Figure text_figure(std::string key, std::string label, std::optional<std::string> text) {
  return {std::move(key), std::move(label), Unit::text, {}, {}, std::move(text)};
}

struct Input {
  Figure figure;
  Origin origin = Origin::assumed;
  // A flag, a file, or what an assumption rests on.
  std::string source;
};

// Alternatives side by side. Every row has the same figures.
struct Comparison {
  std::string key;
  std::vector<std::vector<Figure>> rows;
};

struct Worksheet {
  std::vector<std::string> formulas;
  std::vector<Input> inputs;
  std::vector<Figure> results;
  std::vector<Comparison> comparisons;
  // What the results mean, and what the model leaves out.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  void add(std::string key, std::string label, Unit unit, std::optional<double> value,
           std::optional<Range> range = std::nullopt) {
    results.push_back({std::move(key), std::move(label), unit, value, range});
  }
  void add_time(const std::string& name, std::string label, Seconds time,
                std::optional<Range> range_s = std::nullopt) {
    add(name + "_s", std::move(label), Unit::seconds, time.count(), range_s);
  }
  void add_text(std::string key, std::string label, std::optional<std::string> text) {
    results.push_back(text_figure(std::move(key), std::move(label), std::move(text)));
  }
};

}  // namespace shakedown::models
