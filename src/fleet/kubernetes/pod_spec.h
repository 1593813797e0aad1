#pragma once

#include <optional>
#include <string>

#include "fleet/kubernetes/nodes.h"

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

}  // namespace shakedown::kubernetes
