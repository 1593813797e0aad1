#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "document/markup.h"
#include "document/svg.h"

namespace shakedown {
namespace {

// Lightness falls at every step, so the order survives any colour blindness and a grey printer.
constexpr std::array<const char*, HeatMap::shade_count> heat_shades = {
    "#fff0b3", "#fdd17a", "#f9a04a", "#e8662f", "#c22f3b", "#8a1550"};
constexpr double heat_left = 84;
constexpr double heat_top = 36;
constexpr double heat_legend_height = 48;

std::string heat_label(const char* style, double x, double y, const std::string& name,
                       double room) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}{}</text>)", style, x, y,
                     text_element("title", name),
                     escape_markup(tail_of_name(name, static_cast<std::size_t>(room / 7))));
}

std::string heat_groups(const HeatMap& map, double side, double width) {
  std::string svg;
  for (std::size_t first = 0, end = 0; first < map.items.size(); first = end) {
    while (end < map.items.size() && map.items[end].group == map.items[first].group) ++end;
    const double from = side * static_cast<double>(first);
    const double length = side * static_cast<double>(end - first);
    if (length >= 21) {
      svg += heat_label("middle strong", heat_left + from + length / 2, heat_top - 6,
                        map.items[first].group, length);
    }
    if (first == 0) continue;
    svg +=
        fmt::format(R"(<path class="limit" d="M{:.1f} {}v{:.1f}M{} {:.1f}H{}"/>)", heat_left + from,
                    heat_top, width - heat_left, heat_left, heat_top + from, width);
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
  return svg +
         fmt::format(
             R"(<text x="{0}" y="{1:.1f}">{2}</text><text class="end" x="{3}" y="{1:.1f}">{4}</text>)",
             heat_left, top + 25, escape_markup(map.best), width, escape_markup(map.worst));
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
    svg += heat_label("end", heat_left - 6, heat_top + offset(row) + side / 2 + 4,
                      map.items[row].label, heat_left);
  }
  return {svg + heat_groups(map, side, width) + heat_legend(map, heat_top + square + 14, width),
          heat_top + square + heat_legend_height};
}

}  // namespace shakedown
