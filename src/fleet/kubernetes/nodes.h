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
  // A taint keeps it for the control plane or the like.
  bool has_other_role = false;

  const std::string& name() const { return site.name; }
  Host host() const { return {site.name, site.slots.value_or(1), site.zone}; }
};

// From `kubectl get nodes -o json`, in natural order, for pods like `pod`. With `is_a_pool`, the
// user has chosen these nodes, so a taint that all of them have keeps only others out.
std::vector<Node> read_nodes(const JsonValue& list, const JsonValue& pod, bool is_a_pool);

// A manifest may write a quantity or a label as a number.
std::string text_of(const JsonValue& value);
// The item of one of the status's lists, such as "conditions", whose `key` is `value`; or else
// null.
const JsonValue& status_item(const JsonValue& object, const char* list, const char* key,
                             const JsonValue& value);

// The one that has GPUs, or else the first.
std::size_t main_container_of(const JsonValue& pod);
// Null if it has none.
const JsonValue& main_container(const JsonValue& pod);
std::optional<int> gpus_of_pod(const JsonValue& pod);

}  // namespace shakedown::kubernetes
