#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"
#include "fleet/kubernetes/pod.h"

namespace shakedown::kubernetes {
namespace {

// A large image, or a queue such as Kueue's.
constexpr Seconds longest_pod_start{1800};

const JsonValue& main_state_of(const JsonValue& pod) {
  return member(status_item(pod, "containerStatuses", "name", member(main_container(pod), "name")),
                "state");
}

// "Evicted: The node was low on memory".
std::string reason_in(const JsonValue& status) {
  const std::optional<std::string> reason = text_member(status, "reason");
  const std::optional<std::string> message = text_member(status, "message");
  const std::string both = reason.value_or("") + (reason && message ? ": " : "");
  return replace_all(trim(both + message.value_or("")), "\n", " ");
}

std::string why_it_ended(const JsonValue& pod) {
  const std::string own = reason_in(member(pod, "status"));
  return own.empty() ? reason_in(member(main_state_of(pod), "terminated")) : own;
}

std::optional<Obstacle> obstacle_in_container(const JsonValue& status) {
  const JsonValue& waiting = member(member(status, "state"), "waiting");
  const std::string reason = text_member(waiting, "reason").value_or("");
  const std::string said = reason_in(waiting);
  if (contains(reason, "Image")) {
    // A registry that is only busy gets time for the kubelet's next try.
    const bool is_final =
        RE2::PartialMatch(said, "InvalidImageName|NeverPull|not found|denied|nauthorized");
    return Obstacle{"pull",
                    Seconds{is_final ? 0 : 30},
                    {fmt::format("cannot pull the image {} ({})",
                                 text_member(status, "image").value_or(""), said),
                     "check the image's name; a private registry needs imagePullSecrets, in the "
                     "service account or a --pod-template"}};
  }
  if (!contains(reason, "Error") && reason != "CrashLoopBackOff") return std::nullopt;
  return Obstacle{"container",
                  Seconds{10},
                  {fmt::format("cannot start its pod's container ({})", said),
                   "mend that in the --pod-template or the namespace"}};
}

Obstacle obstacle_before_scheduling(const JsonValue& pod) {
  const JsonValue& scheduled = status_item(pod, "conditions", "type", "PodScheduled");
  // Otherwise it waits its turn: in a queue, or for the pods that it preempts.
  if (member(scheduled, "reason") != "Unschedulable" ||
      text_member(member(pod, "status"), "nominatedNodeName")) {
    return {"queue",
            longest_pod_start,
            {fmt::format("has a pod that is still queued ({})", reason_in(scheduled)),
             "see what holds the namespace's queue up"}};
  }
  const std::string said = text_member(scheduled, "message").value_or("");
  // The pods of a run that has just ended take a few seconds to make room.
  return {"unschedulable",
          Seconds{15},
          {fmt::format("has no room for its pod, which is unschedulable ({})",
                       said.substr(0, said.find(". "))),
           "see with `kubectl describe node` what holds its resources, or choose other nodes "
           "with --selector"}};
}

}  // namespace

std::string name_of_pod(const JsonValue& pod) {
  return text_member(member(pod, "metadata"), "name").value_or("");
}

bool is_being_deleted(const JsonValue& pod) {
  return member(pod, "metadata").contains("deletionTimestamp");
}

bool has_ended(const JsonValue& pod) {
  const JsonValue& phase = member(member(pod, "status"), "phase");
  return phase == "Succeeded" || phase == "Failed";
}

bool is_running(const JsonValue& pod) {
  return !is_being_deleted(pod) && !has_ended(pod) && main_state_of(pod).contains("running") &&
         text_member(member(pod, "status"), "podIP");
}

Obstacle obstacle_of(const JsonValue& pod, const std::optional<std::string>& last_failure) {
  const std::string look = "look at the node with `kubectl describe node`";
  if (pod.is_null()) {
    return {"missing", Seconds{60}, {"has no pod", "check the pods' labels and --namespace"}};
  }
  if (is_being_deleted(pod)) {
    return {"ending", Seconds{60}, {"has an earlier pod that does not end", look, true}};
  }
  if (has_ended(pod)) {
    const std::string why = why_it_ended(pod);
    return {"ended",
            Seconds{0},
            {fmt::format("has a pod that ended as it started ({})", why),
             contains(why, "Admission") || why.starts_with("OutOf")
                 ? look
                 : "the image needs /bin/sh and sleep, built for this node's processor"}};
  }
  if (!text_member(member(pod, "spec"), "nodeName")) return obstacle_before_scheduling(pod);
  const JsonValue& status = member(pod, "status");
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const JsonValue& container : array_member(status, list)) {
      if (auto obstacle = obstacle_in_container(container)) return *obstacle;
    }
  }
  if (array_member(status, "containerStatuses").empty()) {
    return {"kubelet", Seconds{60}, {"has a kubelet that does not take its pod up", look, true}};
  }
  if (last_failure) {
    return {"setup",
            Seconds{90},
            {fmt::format("cannot set its pod up ({})", *last_failure),
             "check the volumes, secrets and networks that the pod names"}};
  }
  return {"starting",
          longest_pod_start,
          {"has a pod that is still starting after " + format_duration(longest_pod_start),
           "try again: what has been pulled of the image stays on the node"}};
}

PodFault fate_of(const JsonValue& pod) {
  const std::string again = "give the same command again, with --resume if it has one";
  if (pod.is_null() || is_being_deleted(pod)) {
    const std::string cause = reason_in(status_item(pod, "conditions", "type", "DisruptionTarget"));
    return {"lost its pod, which was deleted" + (cause.empty() ? "" : " (" + cause + ")"), again};
  }
  const std::string why = why_it_ended(pod);
  if (why.starts_with("Completed")) return {"lost its pod, which had expired", again};
  return {fmt::format("lost its pod ({})", why.empty() ? "its container has ended" : why),
          "look at the node with `kubectl describe node`, and at the pod's memory limit", true};
}

}  // namespace shakedown::kubernetes
