#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace shakedown {

struct Axis {
  enum class Unit { plain, seconds, bytes };

  // Names the unit too, unless the ticks carry it.
  std::string label;
  Unit unit = Unit::plain;
  // Values that are not positive are left out.
  bool logarithmic = false;
  bool from_zero = false;
};

// Told apart by colour and by shape.
enum class Series { baseline, candidate };

// What the two series are called.
struct Legend {
  std::string baseline = "baseline";
  std::string candidate = "candidate";
};

struct Span {
  double low = 0;
  double high = 0;
};

// A row for each item, with a marker at its value.
struct RangeChart {
  struct Row {
    std::string label;
    Series series = Series::candidate;
    double value = 0;
    std::optional<Span> bar;
    std::optional<Span> whisker;
    std::string hover;
  };
  struct Limit {
    double value = 0;
    // What lies below the value fails, rather than what lies above.
    bool is_floor = true;
    std::string label;
  };

  Axis axis;
  std::vector<Row> rows;
  std::optional<Limit> limit;
  // Where to draw a line for "the same as the baseline".
  std::optional<double> parity;
  Legend legend;
};

struct LineChart {
  struct Point {
    double x = 0;
    double y = 0;
    std::string hover;
    // Of a point that stands alone: its name, and its interval along both axes.
    std::string label;
    std::optional<Span> across;
    std::optional<Span> up;
  };
  struct Line {
    Series series = Series::candidate;
    std::vector<Point> points;
  };

  Axis x;
  Axis y;
  std::vector<Line> lines;
  // Values of x at which to draw an upright line.
  std::vector<double> marks;
  // Thin lines, whose points show only on hover.
  bool dense = false;
  Legend legend;
};

// A tree with a row for each leaf, and on each row the stretches of 0 to count - 1 that it holds.
struct TreeChart {
  struct Row {
    // From the root to the leaf. Rows under one node are adjacent.
    std::vector<std::string> path;
    std::vector<Span> spans;
    std::string hover;
  };

  Series series = Series::candidate;
  std::string unit;
  int count = 1;
  std::vector<Row> rows;
};

// Quantities of different units, one above the other, over one axis that is cut into columns.
struct LaneChart {
  struct Lane {
    std::string label;
    // A lane reaches from 0 to this.
    double top = 0;
    std::string top_label;
    // One entry for each column.
    std::vector<std::optional<double>> mean;
    std::vector<std::optional<double>> worst;
  };
  struct Column {
    bool is_marked = false;
    std::string hover;
  };
  struct Phase {
    Span span;
    std::string label;
  };

  // Nothing where it shows both.
  std::optional<Series> series;
  std::string x_label;
  std::string marked_label;
  // In the unit of the axis, which starts at 0.
  double column_width = 1;
  std::vector<Column> columns;
  std::vector<Phase> phases;
  std::vector<Lane> lanes;
};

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

// A tile for each item, on which the few that are amiss stand out.
struct TileMap {
  enum class Mark { good, doubtful, bad };
  struct Tile {
    std::string label;
    // Adjacent tiles of one group stand under its name.
    std::string group;
    Mark mark = Mark::good;
    // A word or two under the label.
    std::string note;
    std::string hover;
  };

  std::vector<Tile> tiles;
};

// Markdown leaves plots out, so a section also gives their figures in a table.
struct Plot {
  std::string title;
  // The one figure to take away, set large, and a word on it. Both may be empty.
  std::string figure;
  std::string remark;
  // How to read the marks.
  std::string caption;
  // Two such plots stand side by side.
  bool half_width = false;
  std::variant<RangeChart, LineChart, TreeChart, LaneChart, HeatMap, PhaseChart, TileMap> chart;
};

}  // namespace shakedown
