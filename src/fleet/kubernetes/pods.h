#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"

namespace shakedown::kubernetes {

class Cluster;

struct Options {
  // The nodes' labels. Without it: those that have GPUs.
  std::optional<std::string> selector;
  std::optional<std::string> image;
  // A manifest with a pod in it, such as the job's own.
  std::optional<std::string> pod_template;
  // The labels of pods that exist already, to be used as they are.
  std::optional<std::string> pods;
  std::optional<std::string> name_space;

  bool operator==(const Options&) const = default;
};

// Why a host has no pod to run in.
struct PodFault {
  // Words to follow the host's name.
  std::string why;
  std::string next_step;
  // Otherwise it is the cluster's doing or ours, and says nothing of the node.
  bool is_the_nodes = false;
};

// A pod for each host that is asked for: ours, or one that exists. A thread of its own calls
// kubectl, for all hosts at once. Any thread may use it, and only remove() and remove_all() wait.
class Pods {
 public:
  // Starts nothing. `arguments` are kubectl's own.
  Pods(const Options& options, const std::vector<std::string>& arguments);
  // Removes ours. If this process is killed instead, a child of it does.
  ~Pods();

  const Cluster& cluster() const;

  // Before the first host. The pods are those of every process that gives this name, and stay
  // when it ends, unless let_go() was called.
  void outlive_process(const std::string& name);
  void let_go();

  // Makes sure of the host's pod, and makes one if it has none or has lost it.
  void ask_for(const std::string& host);
  bool was_asked_for(const std::string& host) const;
  bool is_starting(const std::string& host) const;
  std::optional<PodFault> fault(const std::string& host) const;
  // Its latest fault was not the node's, and no pod has run there since.
  bool is_excused(const std::string& host) const;
  // Whether fault() knows of all that happened before `moment`. If not, it soon will.
  bool has_looked_since(Seconds moment);

  // What runs the words after it in the host's pod.
  std::vector<std::string> exec_words(const std::string& host) const;
  std::optional<std::string> address(const std::string& host) const;

  void remove(const std::string& host);
  // Returns whether their nodes have confirmed that all of ours are gone.
  bool remove_all();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The same for all callers with these options, since a node's GPUs can be in one pod only.
std::shared_ptr<Pods> shared_pods(const Options& options,
                                  const std::vector<std::string>& arguments);

}  // namespace shakedown::kubernetes
