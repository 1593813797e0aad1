#include "topology/traffic.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "topology/sizes.h"

namespace shakedown::topology {
namespace {

// What one position sends to another, in GPUs' shares of each volume.
struct GpuShares {
  std::size_t to = 0;
  std::int64_t ring = 0;
  std::int64_t pipeline = 0;
};
using SharesBySender = std::vector<std::vector<GpuShares>>;

template <typename Entry>
Entry& entry_for_peer(std::vector<Entry>& entries, std::size_t Entry::*key, std::size_t peer) {
  const auto found = std::ranges::find(entries, peer, key);
  return found == entries.end() ? entries.emplace_back(Entry{peer}) : *found;
}

// Gradients are reduced over the context and data dimensions together. A ring leaves a position
// once, with the shares of all its ranks there.
SharesBySender shares_sent(const Plan& plan, std::int64_t ranks_per_position) {
  const std::int64_t world = plan.hosts * plan.gpus_per_host;
  const std::int64_t tensor_stride = stride_of(plan, Dimension::tensor);
  const std::int64_t stage_stride = stride_of(plan, Dimension::pipeline);
  SharesBySender sent(static_cast<std::size_t>(world / ranks_per_position));
  struct Ring {
    std::size_t start = no_index;
    std::size_t at = no_index;
    std::int64_t ranks_there = 0;
  };
  const auto leave = [&](Ring& ring, std::size_t to) {
    if (ring.at == to) return;
    entry_for_peer(sent[ring.at], &GpuShares::to, to).ring += ring.ranks_there;
    ring.at = to;
    ring.ranks_there = 0;
  };
  std::vector<Ring> rings(static_cast<std::size_t>(plan.tp * plan.pp));
  for (std::int64_t rank = 0; rank < world; ++rank) {
    const auto position = static_cast<std::size_t>(rank / ranks_per_position);
    const std::int64_t stage = rank / stage_stride % plan.pp;
    Ring& ring = rings[static_cast<std::size_t>(stage * plan.tp + rank / tensor_stride % plan.tp)];
    if (ring.start == no_index) ring.start = ring.at = position;
    leave(ring, position);
    ++ring.ranks_there;
    const auto twin = static_cast<std::size_t>((rank + stage_stride) / ranks_per_position);
    if (stage + 1 < plan.pp && twin != position) {
      ++entry_for_peer(sent[position], &GpuShares::to, twin).pipeline;
    }
  }
  for (Ring& ring : rings) leave(ring, ring.start);
  return sent;
}

void lay_out_grid(Traffic& traffic, const Plan& plan, std::int64_t ranks_per_position) {
  const std::int64_t stage_stride = stride_of(plan, Dimension::pipeline);
  std::map<std::int64_t, std::size_t> row_of_stage;
  std::vector<std::size_t> lengths;
  for (std::size_t position = 0; position < traffic.size(); ++position) {
    const std::int64_t rank = static_cast<std::int64_t>(position) * ranks_per_position;
    const std::size_t row =
        row_of_stage.try_emplace(rank / stage_stride % plan.pp, lengths.size()).first->second;
    lengths.resize(row_of_stage.size());
    traffic.row.push_back(row);
    traffic.column.push_back(lengths[row]++);
  }
  traffic.rows = lengths.size();
  traffic.columns = std::ranges::max(lengths);
}

bool follows_grid(const Traffic& traffic, const SharesBySender& sent, std::int64_t gpus) {
  for (std::size_t from = 0; from < sent.size(); ++from) {
    const std::size_t row = traffic.row[from];
    const std::size_t column = traffic.column[from];
    std::size_t expected = (traffic.columns > 1 ? 1U : 0U) + (row + 1 < traffic.rows ? 1U : 0U);
    if (sent[from].size() != expected) return false;
    for (const GpuShares& shares : sent[from]) {
      const bool along_ring = shares.ring == gpus && traffic.row[shares.to] == row &&
                              traffic.column[shares.to] == (column + 1) % traffic.columns;
      const bool along_pipeline = shares.pipeline == gpus && traffic.row[shares.to] == row + 1 &&
                                  traffic.column[shares.to] == column;
      if (!along_ring && !along_pipeline) return false;
    }
  }
  return traffic.rows * traffic.columns == traffic.size();
}

template <typename Value>
std::vector<Value> sum_by_split_layer(const HostTree& tree, const Traffic& traffic,
                                      const HostIds& order, Value TrafficLink::*value) {
  std::vector<Value> sums(tree.layers() + 1);
  for (std::size_t position = 0; position < order.size(); ++position) {
    for (const TrafficLink& link : traffic.links[position]) {
      if (link.peer < position) continue;
      sums[tree.split_layer(order[position], order[link.peer])] += link.*value;
    }
  }
  sums.pop_back();
  return sums;
}

}  // namespace

Traffic traffic_of(const Plan& plan, std::size_t bundle) {
  const std::int64_t ranks_per_position = plan.gpus_per_host * static_cast<std::int64_t>(bundle);
  const SharesBySender sent = shares_sent(plan, ranks_per_position);
  Traffic traffic;
  traffic.links.resize(sent.size());
  lay_out_grid(traffic, plan, ranks_per_position);
  traffic.is_plain_grid = follows_grid(traffic, sent, plan.gpus_per_host);

  // A power of two keeps whole volumes exact, and all the weights together below 2^60.
  const auto gpus = static_cast<double>(plan.gpus_per_host);
  const double total = (plan.dp_bytes + plan.pp_bytes) * gpus * static_cast<double>(plan.hosts);
  const int exponent = total > 0 ? 59 - std::ilogb(total) : 0;
  const std::int64_t ring_weight = std::llround(std::ldexp(plan.dp_bytes, exponent));
  const std::int64_t pipeline_weight = std::llround(std::ldexp(plan.pp_bytes, exponent));
  for (std::size_t from = 0; from < sent.size(); ++from) {
    for (const GpuShares& shares : sent[from]) {
      for (const auto& [end, peer] : {std::pair{from, shares.to}, std::pair{shares.to, from}}) {
        TrafficLink& link = entry_for_peer(traffic.links[end], &TrafficLink::peer, peer);
        link.bytes += static_cast<double>(shares.ring) / gpus * plan.dp_bytes +
                      static_cast<double>(shares.pipeline) / gpus * plan.pp_bytes;
        link.weight += shares.ring * ring_weight + shares.pipeline * pipeline_weight;
      }
    }
  }
  return traffic;
}

CrossingCost crossing_cost(const HostTree& tree, const Traffic& traffic, const HostIds& order) {
  return sum_by_split_layer(tree, traffic, order, &TrafficLink::weight);
}

std::vector<double> bytes_crossing(const HostTree& tree, const Traffic& traffic,
                                   const HostIds& order) {
  std::vector<double> bytes = sum_by_split_layer(tree, traffic, order, &TrafficLink::bytes);
  for (std::size_t layer = 1; layer < bytes.size(); ++layer) bytes[layer] += bytes[layer - 1];
  return bytes;
}

}  // namespace shakedown::topology
