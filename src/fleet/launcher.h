#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/units.h"

namespace shakedown::kubernetes {
class Pods;
}

namespace shakedown::fleet {

// How to run a command on a host. ssh, the lab and `kubectl exec` differ only in this.
struct Launcher {
  // The words before the command; "{host}" stands for the host's name. Empty: this machine.
  std::vector<std::string> prefix;
  // The prefix hands its arguments to a shell, as ssh does, so they need quoting.
  bool through_shell = false;
  // Words between the prefix and the command, such as `docker run -i IMAGE`.
  std::vector<std::string> wrap;
  // Shell commands that prepare the agent's environment, each ending in a semicolon.
  std::string prelude;
  // The least time to allow for a start: a container's image may have to be fetched first.
  Seconds start_limit{0};
  // sshd's default MaxStartups drops connections beyond 10, which matters behind a jump host.
  int most_starting_at_once = 10;
  bool needs_allocation = false;
  // All that it started ends with it, so its agents cannot be reached a second time.
  bool takes_agent_along = false;
  // On Kubernetes, in the place of the prefix. A Fleet waits for a host's pod before it dials.
  std::shared_ptr<kubernetes::Pods> pods;
  // What a later process needs to find them: kubectl's flags, and the labels of existing pods.
  std::vector<std::string> kubectl_args;
  std::optional<std::string> pod_labels;

  std::vector<std::string> command_on(const std::string& host,
                                      const std::vector<std::string>& command) const;
};
SHAKEDOWN_FIELDS(Launcher, prefix, through_shell, wrap, prelude, most_starting_at_once,
                 takes_agent_along, kubectl_args, pod_labels)

// `words` is {"ssh"}, {"slurm"}, {"lab"}, {"local"}, or a command with "{host}" in it. Without
// words: the lab or the Slurm allocation when inside one, else ssh. `arguments` are the launcher's
// own, such as ssh's -F FILE. Throws a bad-input Error without a place.
Launcher make_launcher(const std::vector<std::string>& words,
                       const std::vector<std::string>& arguments,
                       const std::vector<std::string>& wrap = {});

// These two are for an instance that was launched a moment ago, whose ssh key nobody can know yet.
// They do nothing for another launcher, or where the user's configuration asks for strict checking.
// Clouds reuse addresses, so a key under its name is that of an earlier instance.
void forget_host_key(const Launcher& launcher, const std::string& host);
// One short try, since it may still be booting. A known key is never replaced.
void learn_host_key(const Launcher& launcher, const std::string& host);

}  // namespace shakedown::fleet
