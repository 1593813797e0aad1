#include "supervise/providers/provider.h"

#include "core/error.h"
#include "fleet/slurm.h"
#include "os/files.h"
#include "supervise/providers/commands.h"
#include "supervise/providers/ec2.h"
#include "supervise/providers/kubernetes.h"

namespace shakedown::supervise {
namespace {

bool provider_is_in_lab() { return os::environment_value("SHAKEDOWN_LAB_HOSTS").has_value(); }

// An allocation cannot grow, so its spares are the only replacements.
std::unique_ptr<Provider> slurm_provider(Seconds limit) {
  const auto set_state = [](const std::string& state) {
    return std::vector<std::string>{"scontrol", "update", "NodeName={host}", "State=" + state,
                                    "Reason={reason}"};
  };
  return command_provider(
      {.kind = ProviderKind::slurm,
       .terminate = set_state("DOWN"),
       .cordon = set_state("DRAIN"),
       .limit = limit},
      "changing a node's state takes a Slurm administrator: tell one, or give your site's own "
      "command under [supervise.provider]");
}

std::unique_ptr<Provider> lab_provider() {
  if (!provider_is_in_lab()) {
    throw bad_input({}, "the provider \"lab\" works only inside a lab",
                    "put `shakedown lab --` in front of the command");
  }
  return command_provider({.kind = ProviderKind::lab,
                           .terminate = {os::own_executable().string(), "lab", "kill", "{host}"}},
                          "name a host of this lab");
}

std::unique_ptr<Provider> built_in_provider(const ProviderOptions& options,
                                            const std::shared_ptr<kubernetes::Pods>& pods) {
  if (options.kind == ProviderKind::kubernetes && pods)
    return kubernetes_provider(pods, options.cordon_nodes);
  if (options.kind == ProviderKind::kubernetes || (options.cordon_nodes && !pods)) {
    throw bad_input({}, "only the launcher \"kubernetes\" has nodes to replace and cordon",
                    "give --launcher kubernetes, or another provider");
  }
  if (options.kind == ProviderKind::slurm) return slurm_provider(options.limit);
  if (options.kind == ProviderKind::ec2) return ec2_provider(options);
  return options.kind == ProviderKind::lab ? lab_provider() : nullptr;
}

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderOptions& options,
                                        const std::shared_ptr<kubernetes::Pods>& pods) {
  bool has_commands = false;
  for (const auto* words : {&options.terminate, &options.cordon, &options.replace}) {
    check_provider_command(*words);
    has_commands = has_commands || !words->empty();
  }
  ProviderOptions chosen = options;
  if (!chosen.kind && pods) chosen.kind = ProviderKind::kubernetes;
  if (!chosen.kind && has_commands) chosen.kind = ProviderKind::commands;
  if (!chosen.kind && provider_is_in_lab()) chosen.kind = ProviderKind::lab;
  if (!chosen.kind && fleet::inside_slurm_allocation()) chosen.kind = ProviderKind::slurm;
  if (chosen.kind == ProviderKind::commands && !has_commands) {
    throw bad_input({}, "the provider \"commands\" has no command",
                    "give terminate, cordon or replace under [supervise.provider]");
  }
  return command_provider(chosen, "run the command from [supervise.provider] by hand to see why",
                          built_in_provider(chosen, pods));
}

}  // namespace shakedown::supervise
