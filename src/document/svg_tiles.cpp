#include <fmt/format.h>

#include <array>

#include "document/markup.h"
#include "document/svg.h"

namespace shakedown {
namespace {

// By TileMap::Mark. The signs tell tiles apart where colours do not.
constexpr std::array tile_classes = {"good", "doubtful", "bad"};
constexpr std::array tile_signs = {"", "?", "×"};
constexpr std::size_t most_labelled_tiles = 128;

}  // namespace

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

}  // namespace shakedown
