#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/topology.h"
#include "text/json_text.h"

namespace shakedown::kubernetes {

// A node, and what our pod on it needs.
struct Node {
  // With its slots.
  SitedHost site;
  // Allocatable ones; nothing on a node that should have none.
  std::optional<int> gpus;
  // The limits to set, by resource.
  std::map<std::string, std::string> devices;
  // Those that the pod's template lacks.
  std::vector<JsonValue> tolerations;
  // Why it takes no pod, in words that follow its name.
  std::optional<std::string> trouble;
  bool is_ready = true;

  Host host() const { return {site.name, site.slots.value_or(1), site.zone}; }
};

// From `kubectl get nodes -o json`, in natural order, for pods like `pod`. With `is_a_pool`, the
// user has chosen these nodes, so a taint that all of them have keeps only others out.
std::vector<Node> read_nodes(const JsonValue& list, const JsonValue& pod, bool is_a_pool);

// Of a pod's or a container's limits, or of a node's resources.
std::optional<int> gpus_among(const JsonValue& resources);
// The one that has GPUs, or else the first.
std::size_t main_container_of(const JsonValue& pod);
std::optional<int> gpus_of_pod(const JsonValue& pod);

}  // namespace shakedown::kubernetes
