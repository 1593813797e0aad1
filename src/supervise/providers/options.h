#pragma once

#include <optional>
#include <string>
#include <vector>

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

SettingList settings_of(ProviderOptions& options);
// [supervise.provider]
ProviderOptions read_provider_table(const OptionValue& table);

}  // namespace shakedown::supervise
