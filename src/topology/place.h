#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"
#include "records/topology.h"

namespace shakedown::topology {

enum class Dimension { tensor, context, expert, data, pipeline };

// From the dimension whose ranks are adjacent to the one whose ranks are furthest apart.
using DimensionOrder = std::vector<Dimension>;

inline DimensionOrder megatron_order() {
  return {Dimension::tensor, Dimension::context, Dimension::expert, Dimension::data,
          Dimension::pipeline};
}

// Reads "tp-cp-ep-dp-pp". Throws a bad-input Error without a place.
DimensionOrder parse_dimension_order(std::string_view text);
std::string dimension_order_text(const DimensionOrder& order);

// The most nodes of a layer that the order may span. Layer 0 is the zones.
struct SpreadLimit {
  std::size_t layer = 0;
  std::size_t most = 1;
};

// Every size is optional: by default one tensor group fills a host, and one data ring takes all
// the hosts.
struct PlaceRequest {
  // How many hosts; by default as many as `previous` has, or else all that are not excluded.
  std::optional<std::int64_t> use;
  std::int64_t gpus_per_host = 8;
  std::optional<std::int64_t> tp;
  std::optional<std::int64_t> cp;
  std::optional<std::int64_t> pp;
  std::optional<std::int64_t> dp;
  // Divides the ranks of a stage; it adds none.
  std::optional<std::int64_t> ep;
  DimensionOrder dimensions = megatron_order();
  // What a host sends each step to the next in its ring, and to its twin in the next stage.
  double dp_bytes = 1e9;
  double pp_bytes = 1e8;
  // Names or aliases of hosts to leave out.
  std::vector<std::string> exclude;
  // An earlier order. Its hosts that are still usable keep their ranks.
  std::vector<std::string> previous;
  std::vector<SpreadLimit> limits;
};

// The sizes with none left open: hosts x gpus_per_host = tp x cp x dp x pp.
struct Plan {
  std::int64_t hosts = 1;
  std::int64_t gpus_per_host = 1;
  std::int64_t tp = 1;
  std::int64_t cp = 1;
  std::int64_t pp = 1;
  std::int64_t dp = 1;
  std::int64_t ep = 1;
  DimensionOrder dimensions = megatron_order();
  // As in the request.
  double dp_bytes = 0;
  double pp_bytes = 0;
};

struct Replacement {
  std::size_t position = 0;
  std::string old_host;
  std::string new_host;
};
SHAKEDOWN_FIELDS(Replacement, position, old_host, new_host)

struct BreachedLimit {
  // "zone", or its number.
  std::string layer;
  std::size_t most = 0;
  // A host whose place is unknown counts as a node of its own.
  std::size_t spanned = 0;
};
SHAKEDOWN_FIELDS(BreachedLimit, layer, most, spanned)

struct PlaceResult {
  Plan plan;
  // Host names: position i runs ranks i x gpus_per_host and up.
  std::vector<std::string> order;
  // The most useful first.
  std::vector<std::string> spares;
  std::vector<std::string> excluded;
  // Hosts of `order` and `spares` whose place is unknown.
  std::vector<std::string> unplaced;
  // "zone" where there are several, then "1", "2" and so on down the tree.
  std::vector<std::string> layers;
  // Bytes a step, for each of `layers`: of `order`, of the first hosts as they were given, and of
  // the first hosts sorted by path.
  std::vector<double> crossing_bytes;
  std::vector<double> given_crossing_bytes;
  std::vector<double> sorted_crossing_bytes;
  // No order of these hosts has less, layer by layer. Empty where no bound is known.
  std::optional<std::vector<double>> lower_bound_bytes;
  // No order is better.
  bool optimal = false;
  // What differs from `previous`.
  std::vector<Replacement> replacements;
  // The limits that the order could not keep.
  std::vector<BreachedLimit> breaches;
  std::vector<std::string> warnings;
};
// The answer of `place` gives the others in a form of its own.
SHAKEDOWN_FIELDS(PlaceResult, order, spares, excluded, unplaced, layers, crossing_bytes,
                 given_crossing_bytes, sorted_crossing_bytes, lower_bound_bytes, optimal,
                 replacements, breaches)

// Chooses and orders hosts so that the fewest bytes cross each layer, from the top down. The same
// input gives the same order. Refuses sizes that do not fit the hosts with a bad-input Error.
PlaceResult place(const Topology& topology, const PlaceRequest& request);

// The sizes that place() will use.
Plan plan_for(const Topology& topology, const PlaceRequest& request);

// `order` with the best other host of `topology` in the place of `lost`; no other rank moves,
// unless a tensor group has to leave its fast domain.
// Name the hosts that were lost earlier in `request.exclude`. Refuses if there is no spare.
PlaceResult replace_host(const Topology& topology, PlaceRequest request,
                         const std::vector<std::string>& order, const std::string& lost);

}  // namespace shakedown::topology
