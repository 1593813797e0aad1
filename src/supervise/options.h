#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checkpoints/options.h"
#include "core/fields.h"
#include "core/units.h"
#include "options/setting.h"

namespace shakedown::supervise {

SHAKEDOWN_ENUM(ProviderKind, slurm, ec2, kubernetes, lab, commands, none)

struct ProviderOptions {
  // Unset: the commands if there are any, else Kubernetes, the lab or Slurm if the hosts are
  // theirs.
  std::optional<ProviderKind> kind;
  // The user's own, as words with {host}, {zone} and {reason} in them. Each overrules the kind's.
  std::vector<std::string> terminate;
  std::vector<std::string> cordon;
  std::vector<std::string> replace;
  // EC2.
  std::optional<std::string> region;
  std::optional<std::string> profile;
  // Without one, EC2 launches no replacement.
  std::optional<std::string> launch_template;
  // Ends a cordoned host before its replacement is ordered. What is on its disks is lost.
  bool terminate_replaced = false;
  // Kubernetes: a bad node is cordoned for everybody, not only avoided by this job.
  bool cordon_nodes = false;
  // For one action.
  Seconds limit{600};
};

// What to try when a host must go and its zone has no spare.
SHAKEDOWN_ENUM(NoSpare, other_zone, shrink, wait, stop)

struct Options {
  // A host that neither we nor its neighbours hear for this long is lost, and by then has killed
  // its own processes.
  Seconds silence_limit{8};
  // How long a job goes on without its supervisor.
  Seconds unattended_limit{12 * 3600};
  // The longest wait for a start's first step, and for each later one, whatever signs of life there
  // are. Unset: learned, and longer for a job that shows some.
  std::optional<Seconds> start_limit;
  std::optional<Seconds> hang_limit;
  // Steps that take this many times their usual time, for this long, are a slowdown.
  double slow_ratio = 1.5;
  Seconds slow_for{300};
  // Otherwise a slowdown is only reported.
  bool restart_when_slow = true;
  // For the job's processes to end when it is stopped on purpose.
  Seconds grace{5};

  // Restarts without progress, and in all.
  int restarts_without_progress = 3;
  std::optional<int> max_restarts;
  // Before the second restart without progress. It doubles with each further one.
  Seconds backoff{1};
  // How often a host that tests healthy may be the first to fail before a spare stands in.
  int strikes = 2;

  // Tried in this order. If none helps, the job stops.
  std::vector<NoSpare> without_spare = {NoSpare::other_zone};
  std::optional<Seconds> wait_limit;
  // The numbers of hosts that the job may shrink to. Empty: the multiples of host_multiple.
  std::vector<int> sizes;
  int host_multiple = 1;
  // By host.
  std::map<std::string, std::string> reservations;
  Seconds retest_every{600};
  // A shell line for a spare before it joins, such as an image pull.
  std::optional<std::string> prepare;
  Seconds prepare_limit{1800};

  // A shell line that runs here for each event that a person should know of.
  std::optional<std::string> notify;
  std::optional<std::string> prometheus_file;

  checkpoints::CheckpointOptions checkpoints;
  ProviderOptions provider;
};

// With those of the checkpoints and the provider.
SettingList all_settings(Options& options);
// [supervise], and the tables in it.
Options read_supervise_table(const OptionValue& table);

}  // namespace shakedown::supervise
