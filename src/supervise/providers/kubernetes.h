#pragma once

#include "supervise/providers/provider.h"

namespace shakedown::supervise {

// Takes the pod off a bad node, and finds a free node for a new one. Others share the cluster, so
// the node itself is cordoned only with `cordons_nodes`.
std::unique_ptr<Provider> kubernetes_provider(std::shared_ptr<kubernetes::Pods> pods,
                                              bool cordons_nodes);

}  // namespace shakedown::supervise
