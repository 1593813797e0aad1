#include "pilot/stop_early.h"

#include "os/progress.h"
#include "verdict/cause/cause.h"
#include "verdict/host_doubts.h"

namespace shakedown::pilot {

std::optional<Gate> early_gate(const Setup& setup, const Evidence& evidence) {
  for (const HostDoubt& doubt : verdict::host_doubts(evidence)) {
    if (!doubt.is_certain || doubt.placement != baseline_name) continue;
    os::progress::warn("in the baseline, " + doubt.text +
                       "; the job's runs can still reject the candidate, but cannot accept it");
  }
  if (!setup.stop_early || !evidence.runs.empty()) return std::nullopt;
  const auto* replay = std::get_if<collective::ReplaySpec>(&setup.recipe.job.spec.work);
  Evidence known = evidence;
  if (const auto& profile = setup.recipe.job.profile) known.profiles.push_back(*profile);
  // A replay's checkpoints lengthen both sides' steps by a time that no sweep shows.
  const bool is_plain_replay = replay != nullptr && replay->checkpoint_every == 0;
  std::optional<Gate> gate = verdict::rule_out_early(
      known, is_plain_replay ? std::optional(replay->compute_s) : std::nullopt);
  if (!gate) os::progress::note("the lower layers do not rule the candidate out, so the job runs");
  return gate;
}

}  // namespace shakedown::pilot
