#include <fmt/format.h>

#include <algorithm>

#include "document/markup.h"
#include "document/svg.h"

namespace shakedown {
namespace {

constexpr double tree_top = 26;
constexpr double tree_row_height = 16;
constexpr double tree_letter_width = 7.7;
constexpr double tree_branch_width = 26;

double tree_row_middle(std::size_t row) {
  return tree_top + tree_row_height * (static_cast<double>(row) + 0.5);
}

// The first row under the same node as `row`, whose path is cut after `length` names.
std::size_t first_row_under(const TreeChart& chart, std::size_t row, std::size_t length) {
  const std::vector<std::string>& path = chart.rows[row].path;
  const auto is_under = [&](const std::vector<std::string>& other) {
    return other.size() >= length &&
           std::equal(path.begin(), path.begin() + static_cast<std::ptrdiff_t>(length),
                      other.begin());
  };
  while (row > 0 && is_under(chart.rows[row - 1].path)) --row;
  return row;
}

// Draws one layer's nodes from `left` on, each beside its first row, and moves `left` past them.
std::string svg_tree_layer(const TreeChart& chart, std::size_t layer, std::size_t most_letters,
                           double& left) {
  std::string svg;
  std::size_t letters = 0;
  for (std::size_t row = 0; row < chart.rows.size(); ++row) {
    const std::vector<std::string>& path = chart.rows[row].path;
    if (path.size() <= layer || first_row_under(chart, row, layer + 1) != row) continue;
    const double y = tree_row_middle(row);
    letters = std::max(letters, std::min(path[layer].size(), most_letters));
    svg += fmt::format(R"(<text class="strong" x="{:.1f}" y="{:.1f}">{}{}</text>)", left, y + 4,
                       text_element("title", path[layer]),
                       escape_markup(tail_of_name(path[layer], most_letters)));
    if (layer == 0) continue;
    svg += fmt::format(R"(<path class="axis" fill="none" d="M{:.1f} {:.1f}h8V{:.1f}h10"/>)",
                       left - 22, tree_row_middle(first_row_under(chart, row, layer)), y);
  }
  left += tree_letter_width * static_cast<double>(letters) + tree_branch_width;
  return svg;
}

}  // namespace

Drawing draw_chart(const TreeChart& chart, double width) {
  std::size_t layers = 1;
  for (const TreeChart::Row& row : chart.rows) layers = std::max(layers, row.path.size());
  const std::size_t most_letters = std::clamp<std::size_t>(56 / layers, 4, 24);
  std::string svg;
  double left = 0;
  for (std::size_t layer = 0; layer < layers; ++layer)
    svg += svg_tree_layer(chart, layer, most_letters, left);
  const double unit = (width - left) / chart.count;
  svg +=
      fmt::format(R"(<text x="{:.1f}" y="16">{} 0</text><text class="end" x="{}" y="16">{}</text>)",
                  left, escape_markup(chart.unit), width, chart.count - 1);
  for (std::size_t row = 0; row < chart.rows.size(); ++row) {
    const double y = tree_row_middle(row);
    svg += fmt::format(R"(<g class="row {0}">{1}<path class="grid" d="M{2:.1f} {3:.1f}H{4}"/>)",
                       chart.series == Series::baseline ? "baseline" : "candidate",
                       text_element("title", chart.rows[row].hover), left, y, width);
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
