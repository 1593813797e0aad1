#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shakedown {

// A bar for each row, in which the phases follow one another from 0, with a tick for each event.
struct PhaseChart {
  struct Phase {
    // Into `names`.
    std::size_t kind = 0;
    double length_s = 0;
    std::string hover;
  };
  struct Tick {
    double at_s = 0;
    bool hollow = false;
    std::string hover;
  };
  struct Row {
    std::string label;
    std::vector<Phase> phases;
    std::vector<Tick> ticks;
  };

  std::string axis_label;
  // At most five.
  std::vector<std::string> names;
  std::vector<Row> rows;
  std::optional<double> limit_s;
  std::string limit_label;
};

std::string svg_phases(const PhaseChart& chart, double width);
double svg_phases_height(const PhaseChart& chart);

}  // namespace shakedown
