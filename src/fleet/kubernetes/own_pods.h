#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fleet/kubernetes/cluster.h"

namespace shakedown::kubernetes {

// These are set in the Job that `shakedown kubernetes` prints.
inline const std::string job_name_variable = "SHAKEDOWN_KUBERNETES_JOB";
inline const std::string job_uid_variable = "SHAKEDOWN_KUBERNETES_JOB_UID";

// Makes and removes the pods of one run. Every call waits for kubectl.
class OwnPods {
 public:
  // With a `name`, the run is found again by it. Otherwise it ends with this process.
  OwnPods(const Cluster& cluster, const std::optional<std::string>& name);

  const std::string& run() const { return run_; }
  std::string selector() const { return run_label + "=" + run_; }

  // Before the first pod. Throws unless we may also remove it.
  void prepare();
  // Returns the faults, by host.
  std::map<std::string, PodFault> create(const std::vector<std::string>& hosts) const;
  void remove(const std::vector<std::string>& hosts) const;
  // Returns whether their nodes have confirmed it.
  bool remove_all() const;

 private:
  const Cluster& cluster_;
  bool is_named_;
  std::string run_;
  std::optional<os::Process> janitor_;
};

}  // namespace shakedown::kubernetes
