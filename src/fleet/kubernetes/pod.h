#pragma once

#include <optional>
#include <string>

#include "fleet/kubernetes/nodes.h"
#include "fleet/kubernetes/pods.h"

namespace shakedown::kubernetes {

// The pod that ours are modelled on: the first in the manifest, which may be of any kind, and
// `image` in the place of its own. Null with neither.
JsonValue model_pod(const std::optional<std::string>& manifest_path,
                    const std::optional<std::string>& image);

// Of the pods in a manifest, the first that has GPUs, or else the first.
std::optional<JsonValue> pod_in(const JsonValue& manifest);

std::string pod_name(const std::string& run, const std::string& node);

// An idle pod that holds the node's devices, and ends by itself once no agent has run in it for
// five minutes.
JsonValue pod_for(const JsonValue& model, const Node& node, const std::string& run);

// The rest tell what a pod's status says, as `kubectl get pod -o json` gives it.
std::string name_of_pod(const JsonValue& pod);
bool is_being_deleted(const JsonValue& pod);
bool has_ended(const JsonValue& pod);
// Its main container runs, and it has an address.
bool is_running(const JsonValue& pod);

// What keeps a pod from running, and how long that may last before it counts.
struct Obstacle {
  std::string kind;
  Seconds patience;
  PodFault fault;
};
// `pod` is null if there is none. `last_failure` is the message of its latest event, if that tells
// of a failure.
Obstacle obstacle_of(const JsonValue& pod, const std::optional<std::string>& last_failure);

// What has become of a pod that ran. `pod` is null if it is gone.
PodFault fate_of(const JsonValue& pod);

}  // namespace shakedown::kubernetes
