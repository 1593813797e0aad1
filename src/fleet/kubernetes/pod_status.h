#pragma once

#include <optional>
#include <string>

#include "core/units.h"
#include "fleet/kubernetes/pod_fault.h"
#include "text/json_text.h"

// What a pod's status says, as `kubectl get pod -o json` gives it.
namespace shakedown::kubernetes {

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
