#include <algorithm>
#include <cstdint>
#include <set>

#include "topology/search/search.h"

namespace shakedown::topology {
namespace {

// One axis of a region, without the gaps that other regions leave in it.
struct GridAxis {
  std::vector<std::size_t> index;
  std::size_t length = 0;
};

GridAxis axis_of_region(const std::vector<std::size_t>& coordinate,
                        const std::vector<std::size_t>& region) {
  std::vector<std::size_t> values;
  values.reserve(region.size());
  for (const std::size_t position : region) values.push_back(coordinate[position]);
  GridAxis axis{.index = values};
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  for (std::size_t& index : axis.index) {
    index = static_cast<std::size_t>(std::ranges::lower_bound(values, index) - values.begin());
  }
  axis.length = values.size();
  return axis;
}

// Widths that cut the axis into a few even bands, and the narrow ones.
std::set<std::size_t> band_widths(std::size_t length) {
  std::set<std::size_t> widths;
  for (std::size_t count = 1; count <= length; count += count < 4 ? 1 : count) {
    widths.insert((length + count - 1) / count);
    widths.insert(count);
  }
  return widths;
}

GridWalk snake_through(const std::vector<std::size_t>& region, const GridAxis& across,
                       const GridAxis& along, std::size_t width) {
  // A step's number on the walk through the whole rectangle.
  std::vector<std::pair<std::size_t, std::size_t>> steps;
  steps.reserve(region.size());
  for (std::size_t at = 0; at < region.size(); ++at) {
    const std::size_t band = across.index[at] / width;
    const std::size_t offset = across.index[at] % width;
    const std::size_t line = band % 2 == 0 ? along.index[at] : along.length - 1 - along.index[at];
    const std::size_t step = line % 2 == 0 ? offset : width - 1 - offset;
    steps.emplace_back((band * along.length + line) * width + step, region[at]);
  }
  std::ranges::sort(steps);
  const auto run_ends = [&](std::size_t run_length) {
    std::vector<std::size_t> ends(steps.size(), steps.size());
    for (std::size_t at = steps.size() - 1; at > 0; --at) {
      const bool same_run = steps[at - 1].first / run_length == steps[at].first / run_length;
      ends[at - 1] = same_run ? ends[at] : at;
    }
    return ends;
  };
  GridWalk walk{.band_end = run_ends(along.length * width), .line_end = run_ends(width)};
  walk.positions.reserve(steps.size());
  for (const auto& step : steps) walk.positions.push_back(step.second);
  return walk;
}

}  // namespace

std::vector<GridWalk> walks_through(const Traffic& traffic,
                                    const std::vector<std::size_t>& region) {
  const GridAxis rows = axis_of_region(traffic.row, region);
  const GridAxis columns = axis_of_region(traffic.column, region);
  if (rows.length == 1) return {snake_through(region, rows, columns, 1)};
  if (columns.length == 1) return {snake_through(region, columns, rows, 1)};
  std::vector<GridWalk> walks;
  for (const std::size_t width : band_widths(rows.length)) {
    walks.push_back(snake_through(region, rows, columns, width));
  }
  for (const std::size_t width : band_widths(columns.length)) {
    walks.push_back(snake_through(region, columns, rows, width));
  }
  return walks;
}

}  // namespace shakedown::topology
