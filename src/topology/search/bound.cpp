#include <algorithm>
#include <cmath>

#include "topology/search/search.h"

// A node that holds some of the grid has a link leaving it in each ring that it holds in part, and
// in each pipeline that it touches, unless that pipeline ends there. So the bytes that cross a
// layer are at least the sum of its nodes' least borders, less one link for each pipeline.
namespace shakedown::topology {
namespace {

// By the number of positions held.
std::vector<double> least_borders(const Traffic& grid, const Plan& plan) {
  const auto border = [&](std::size_t rings, std::size_t pipelines) {
    return plan.dp_bytes * static_cast<double>(rings) +
           plan.pp_bytes * static_cast<double>(pipelines);
  };
  std::vector<double> borders(grid.size() + 1);
  for (std::size_t held = 1; held <= grid.size(); ++held) {
    double least = border(held % grid.columns == 0 ? 0 : 1, grid.columns);
    for (std::size_t side = 1; side <= std::min(grid.rows, grid.columns); ++side) {
      const std::size_t other = (held + side - 1) / side;
      if (other <= grid.columns) least = std::min(least, border(side, other));
      if (other <= grid.rows) least = std::min(least, border(other, side));
    }
    borders[held] = least;
  }
  return borders;
}

double least_border_sum(const std::vector<double>& borders,
                        const std::vector<std::size_t>& capacities) {
  std::vector<double> least(borders.size(), std::numeric_limits<double>::infinity());
  least[0] = 0;
  for (const std::size_t capacity : capacities) {
    for (std::size_t total = least.size() - 1; total > 0; --total) {
      for (std::size_t held = 1; held <= std::min(capacity, total); ++held) {
        least[total] = std::min(least[total], least[total - held] + borders[held]);
      }
    }
  }
  return least.back();
}

// Looser, but in linear time: every price for a position gives a bound, and they form one hill.
double relaxed_border_sum(const std::vector<double>& borders,
                          const std::vector<std::size_t>& capacities) {
  const std::size_t largest = std::min(std::ranges::max(capacities), borders.size() - 1);
  std::vector<double> best_up_to(largest + 1);
  const auto bound_at = [&](double price) {
    for (std::size_t held = 1; held <= largest; ++held) {
      best_up_to[held] =
          std::min(best_up_to[held - 1], borders[held] - price * static_cast<double>(held));
    }
    double sum = price * static_cast<double>(borders.size() - 1);
    for (const std::size_t capacity : capacities) sum += best_up_to[std::min(capacity, largest)];
    return sum;
  };
  double low = 0;
  double high = std::ranges::max(borders);
  for (int round = 0; round < 80; ++round) {
    const double third = (high - low) / 3;
    if (bound_at(low + third) < bound_at(high - third)) {
      low += third;
    } else {
      high -= third;
    }
  }
  return std::floor(bound_at(low));
}

}  // namespace

std::optional<std::vector<double>> least_bytes_crossing(const HostTree& tree,
                                                        const Traffic& traffic, const Plan& plan) {
  if (!traffic.is_plain_grid && tree.layers() > 0) return std::nullopt;
  constexpr std::size_t most_steps = 2'000'000;
  const std::vector<double> borders = least_borders(traffic, plan);
  std::vector<double> bounds;
  double bound = 0;
  for (std::size_t layer = 0; layer < tree.layers(); ++layer) {
    std::vector<std::size_t> capacities(tree.nodes_in(layer));
    for (std::size_t node = 0; node < capacities.size(); ++node) {
      capacities[node] = tree.hosts_under(layer, node);
    }
    const double sum = tree.size() * traffic.size() <= most_steps
                           ? least_border_sum(borders, capacities)
                           : relaxed_border_sum(borders, capacities);
    bound = std::max(bound, sum - plan.pp_bytes * static_cast<double>(traffic.columns));
    bounds.push_back(bound);
  }
  return bounds;
}

}  // namespace shakedown::topology
