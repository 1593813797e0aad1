#pragma once

#include <string>
#include <vector>

namespace shakedown {

// A square of cells: a row for each sender and a column for each receiver.
struct HeatMap {
  struct Item {
    std::string label;
    // Adjacent items of one group are ruled off together.
    std::string group;
  };
  // A pair without a cell was not measured.
  struct Cell {
    std::size_t row = 0;
    std::size_t column = 0;
    // From 0, the best, to shade_count - 1.
    std::size_t shade = 0;
    std::string hover;
  };

  static constexpr std::size_t shade_count = 6;

  std::vector<Item> items;
  std::vector<Cell> cells;
  // What the two ends of the shades stand for.
  std::string best;
  std::string worst;
};

std::string svg_heat_map(const HeatMap& map, double width);
double svg_heat_map_height(double width);

}  // namespace shakedown
