#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "os/process.h"

namespace shakedown::kubernetes {

// Every pod that we make has this label, with its run's name as the value.
inline const std::string run_label = "shakedown/run";

// The user's kubectl, which knows the cluster and how to log in to it.
struct Kubectl {
  // The program, with the flags that every call takes.
  std::vector<std::string> words;

  std::vector<std::string> line(const std::vector<std::string>& arguments) const;
  // Throws only if there is no kubectl.
  os::Finished attempt(const std::vector<std::string>& arguments,
                       const std::string& input = {}) const;
  // Its output. `purpose` follows "cannot" in the error: "list the nodes".
  std::string run(const std::string& purpose, const std::vector<std::string>& arguments) const;
  // Throws if RBAC refuses us this: "create", "pods/exec".
  void require_permission(const std::string& verb, const std::string& resource) const;
};

// Keeps to the context and namespace of this moment, since the user may switch them during a run.
// `name_space` gives way to one among the `arguments`.
Kubectl pinned_kubectl(const std::vector<std::string>& arguments,
                       const std::optional<std::string>& name_space);

// From what kubectl printed on standard error. Where it failed for several objects, the line that
// names `object` counts.
Error kubectl_failure(const std::string& purpose, const os::Finished& call,
                      const std::string& object = {});

}  // namespace shakedown::kubernetes
