#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "document/markup.h"

namespace shakedown {
namespace {

// Lightness falls at every step, so the order survives any colour blindness and a grey printer.
constexpr std::array<const char*, HeatMap::shade_count> heat_shades = {
    "#fff0b3", "#fdd17a", "#f9a04a", "#e8662f", "#c22f3b", "#8a1550"};
constexpr double heat_left = 84;
constexpr double heat_top = 36;
constexpr double heat_legend_height = 48;

// Cut to `most_letters`, and whole on hover.
std::string svg_name(const char* style, double x, double y, const std::string& name,
                     std::size_t most_letters) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}{}</text>)", style, x, y,
                     text_element("title", name), escape_markup(tail_of_name(name, most_letters)));
}

std::string heat_groups(const HeatMap& map, double side, double width) {
  std::string svg;
  for (std::size_t first = 0, end = 0; first < map.items.size(); first = end) {
    while (end < map.items.size() && map.items[end].group == map.items[first].group) ++end;
    const double from = side * static_cast<double>(first);
    const double length = side * static_cast<double>(end - first);
    if (length >= 21) {
      svg += svg_name("middle strong", heat_left + from + length / 2, heat_top - 6,
                      map.items[first].group, static_cast<std::size_t>(length / 7));
    }
    if (first == 0) continue;
    svg += svg_line("limit", heat_left + from, heat_top, heat_left + from,
                    heat_top + width - heat_left);
    svg += svg_line("limit", heat_left, heat_top + from, width, heat_top + from);
  }
  return svg;
}

std::string heat_legend(const HeatMap& map, double top, double width) {
  const double step = (width - heat_left) / HeatMap::shade_count;
  std::string svg;
  for (std::size_t shade = 0; shade < heat_shades.size(); ++shade) {
    svg +=
        fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="10" fill="{}"/>)",
                    heat_left + step * static_cast<double>(shade), top, step, heat_shades[shade]);
  }
  return svg + svg_text("", heat_left, top + 25, map.best) +
         svg_text("end", width, top + 25, map.worst);
}

// By TileMap::Mark. The signs tell tiles apart where colours do not.
constexpr std::array tile_classes = {"good", "doubtful", "bad"};
constexpr std::array tile_signs = {"", "?", "×"};
constexpr std::size_t most_labelled_tiles = 128;

constexpr double tree_top = 26;
constexpr double tree_row_height = 16;
constexpr double tree_letter_width = 7.7;
constexpr double tree_branch_width = 26;

double tree_row_middle(std::size_t row) {
  return tree_top + tree_row_height * (static_cast<double>(row) + 0.5);
}

// Draws one layer's nodes from `left` on, each beside its first row, and moves `left` past them.
std::string svg_tree_layer(const TreeChart& chart, std::size_t layer, std::size_t most_letters,
                           double& left) {
  std::string svg;
  std::size_t letters = 0;
  std::size_t parent_row = 0;
  for (std::size_t row = 0; row < chart.rows.size(); ++row) {
    const std::vector<std::string>& path = chart.rows[row].path;
    // How many of its nodes, from the root, are those of the row above.
    const auto own =
        row == 0 ? path.begin() : std::ranges::mismatch(path, chart.rows[row - 1].path).in1;
    const auto shared = static_cast<std::size_t>(own - path.begin());
    if (shared < layer) parent_row = row;
    if (path.size() <= layer || shared > layer) continue;
    const double y = tree_row_middle(row);
    letters = std::max(letters, std::min(path[layer].size(), most_letters));
    svg += svg_name("strong", left, y + 4, path[layer], most_letters);
    if (layer == 0) continue;
    svg += fmt::format(R"(<path class="axis" fill="none" d="M{:.1f} {:.1f}h8V{:.1f}h10"/>)",
                       left - 22, tree_row_middle(parent_row), y);
  }
  left += tree_letter_width * static_cast<double>(letters) + tree_branch_width;
  return svg;
}

}  // namespace

Drawing draw_chart(const HeatMap& map, double width) {
  const double square = width - heat_left;
  const double side = square / static_cast<double>(std::max<std::size_t>(map.items.size(), 1));
  const auto offset = [&](std::size_t index) { return side * static_cast<double>(index); };
  std::string svg = fmt::format(
      R"(<text class="end" x="{0}" y="{1}">from</text><text class="middle" x="{2}" y="12">to</text>)"
      R"(<rect class="grid" fill="none" x="{3}" y="{4}" width="{5}" height="{5}"/>)",
      heat_left - 6, heat_top - 6, heat_left + square / 2, heat_left, heat_top, square);
  for (const HeatMap::Cell& cell : map.cells) {
    svg +=
        fmt::format(R"(<path d="M{0:.1f} {1:.1f}h{2:.1f}v{2:.1f}h-{2:.1f}z" fill="{3}">{4}</path>)",
                    heat_left + offset(cell.column), heat_top + offset(cell.row), side - 0.5,
                    heat_shades.at(cell.shade), text_element("title", cell.hover));
  }
  const auto every = static_cast<std::size_t>(14 / side) + 1;
  for (std::size_t row = 0; row < map.items.size(); row += every) {
    svg += svg_name("end", heat_left - 6, heat_top + offset(row) + side / 2 + 4,
                    map.items[row].label, 12);
  }
  return {svg + heat_groups(map, side, width) + heat_legend(map, heat_top + square + 14, width),
          heat_top + square + heat_legend_height};
}

Drawing draw_chart(const TileMap& map, double width) {
  const bool is_labelled = map.tiles.size() <= most_labelled_tiles;
  const std::size_t columns = is_labelled ? 8 : 32;
  const double step = width / static_cast<double>(columns);
  const double height = is_labelled ? 46 : step;
  std::string svg;
  double bottom = 0;
  std::size_t in_group = 0;
  for (std::size_t i = 0; i < map.tiles.size(); ++i, ++in_group) {
    const TileMap::Tile& tile = map.tiles[i];
    if (i == 0 || tile.group != map.tiles[i - 1].group) {
      in_group = 0;
      if (!tile.group.empty()) bottom += 24;
      svg += svg_text("strong", 0, bottom - 7, tile.group);
    }
    if (in_group % columns == 0) bottom += height;
    const double left = step * static_cast<double>(in_group % columns);
    const double middle = left + (step - 3) / 2;
    const auto mark = static_cast<std::size_t>(tile.mark);
    svg += fmt::format(
        R"(<g class="tile {}">{}<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="4"/>)",
        tile_classes.at(mark), text_element("title", tile.hover), left, bottom - height, step - 3,
        height - 3);
    if (is_labelled) {
      svg += svg_text("middle strong", middle, bottom - 28, tail_of_name(tile.label, 14));
      svg += svg_text("middle", middle, bottom - 12, tail_of_name(tile.note, 14));
    } else if (tile.mark != TileMap::Mark::good) {
      svg += svg_text("middle", middle, bottom - height / 2 + 3, tile_signs.at(mark));
    }
    svg += "</g>";
  }
  return {svg, bottom};
}

Drawing draw_chart(const TreeChart& chart, double width) {
  std::size_t layers = 1;
  for (const TreeChart::Row& row : chart.rows) layers = std::max(layers, row.path.size());
  const std::size_t most_letters = std::clamp<std::size_t>(56 / layers, 4, 24);
  std::string svg;
  double left = 0;
  for (std::size_t layer = 0; layer < layers; ++layer)
    svg += svg_tree_layer(chart, layer, most_letters, left);
  const double unit = (width - left) / chart.count;
  svg += svg_text("", left, 16, chart.unit + " 0");
  svg += svg_text("end", width, 16, std::to_string(chart.count - 1));
  for (std::size_t row = 0; row < chart.rows.size(); ++row) {
    const double y = tree_row_middle(row);
    svg += fmt::format(R"(<g class="row {}">)", series_name(chart.series));
    svg += text_element("title", chart.rows[row].hover) + svg_line("grid", left, y, width, y);
    for (const Span& span : chart.rows[row].spans) {
      svg += fmt::format(
          R"(<rect fill="currentColor" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="11"/>)",
          left + unit * span.low, y - 5.5, std::max(unit * (span.high - span.low + 1), 1.0));
    }
    svg += "</g>";
  }
  return {svg, tree_row_middle(chart.rows.size())};
}

}  // namespace shakedown
