#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/host_pool.h"
#include "fleet/kubernetes/kubectl.h"
#include "fleet/kubernetes/nodes.h"
#include "fleet/kubernetes/pods.h"

namespace shakedown::kubernetes {

// What the API server knows of our hosts. A host is a node, and has the node's name.
class Cluster {
 public:
  // Reads the template, and does not yet ask the cluster. `arguments` are kubectl's own.
  Cluster(Options options, const std::vector<std::string>& arguments);

  const Options& options() const { return options_; }
  const Kubectl& kubectl() const { return kubectl_; }
  // Null where we make no pods.
  const JsonValue& model() const { return model_; }

  // Those that match the selector, as they are now.
  std::vector<Node> nodes() const;
  JsonValue pods_labelled(const std::string& selector) const;

  // The hosts that the file names, or else all that were selected: even those that cannot take a
  // pod, which a test of the cluster must not pass over.
  fleet::HostPool all_hosts(const std::optional<os::Path>& file) const;
  // To choose from. Without a file, nodes that cannot take a pod are left out with a warning. The
  // pods of earlier runs do not count, as they are ending or are to be taken over.
  fleet::HostPool usable_hosts(const std::optional<os::Path>& file) const;
  // Those that could take a pod at once.
  Hosts free_hosts() const;

 private:
  // Nodes, or what the existing pods make of theirs.
  std::vector<Node> selected(bool is_named_by_file) const;
  std::vector<Node> nodes_of_existing_pods() const;
  void mark_busy(std::vector<Node>& nodes, bool counts_our_pods) const;
  fleet::HostPool pool_of(const std::vector<Node>& nodes) const;

  Options options_;
  JsonValue model_;
  Kubectl kubectl_;
  // The user's, and the template's own.
  std::string selector_;
};

}  // namespace shakedown::kubernetes
