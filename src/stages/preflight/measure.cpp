#include "stages/preflight/measure.h"

#include "core/text.h"
#include "os/clock.h"
#include "os/progress.h"
#include "stages/preflight/health/checks.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/steps.h"

namespace shakedown::preflight {
namespace {

std::vector<HostOutput> output_so_far(const fleet::Fleet& fleet, const Examinees& hosts) {
  std::vector<HostOutput> all;
  for (Examinee* host : hosts) {
    if (const auto loss = fleet.loss(host->host.name)) {
      // Such a host is up, so the usual advice would mislead. Its own goes on a second line.
      const bool has_cure = contains(loss->what(), "copy of shakedown");
      host->notes.unreachable = loss->what() + (has_cure ? "\n" + loss->next_step : "");
      // Such as a pod that found no room.
      if (fleet.loss_kind(host->host.name) == fleet::LossKind::ours)
        host->notes.not_run["reachable"] = loss->what() + ("; " + loss->next_step);
    }
    all.push_back({host->host, host->notes, host->tools});
  }
  return all;
}

// A failed host takes no part, so that it cannot make its partners look bad.
void try_sound_hosts(fleet::Fleet& fleet, const Examinees& hosts, const Check& check,
                     const PreflightOptions& options) {
  PreflightOptions lenient = options;
  lenient.required.clear();
  const PreflightResult so_far = judge_hosts(output_so_far(fleet, hosts), lenient);
  Examinees sound;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    if (so_far.hosts[i].state != HealthState::fail && !hosts[i]->notes.unreachable) {
      sound.push_back(hosts[i]);
    } else {
      hosts[i]->notes.not_run[check.name] = "the host had failed already";
    }
  }
  if (sound.size() == 1) sound[0]->notes.not_run[check.name] = "it takes a second sound host";
  if (sound.size() > 1) check.trial.run(fleet, sound, options);
}

}  // namespace

std::vector<HostOutput> collect_preflight(fleet::Fleet& fleet, const Hosts& hosts,
                                          const PreflightOptions& options) {
  std::vector<Examinee> examinees(hosts.size());
  Examinees all;
  const double now_s = os::wall_clock_s();
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    examinees[i] = {hosts[i], {.position = i, .checked_at_s = now_s}};
    for (const std::string& check : options.skipped) examinees[i].notes.not_run[check] = "skipped";
    all.push_back(&examinees[i]);
  }
  os::progress::show("preflight: each host", 0);
  std::vector<const Check*> afterwards;
  for (const Check& check : all_checks()) {
    const Trial& trial = check.trial;
    if (trial.run == nullptr || !wants_check(options, check.name)) continue;
    if (trial.later_stage && options.before_other_stages && !requires_check(options, check.name)) {
      for (Examinee* host : all) {
        host->notes.not_run[check.name] = "it is left to the " + *trial.later_stage + " stage";
      }
    } else if (trial.comes_first) {
      trial.run(fleet, all, options);
    } else {
      afterwards.push_back(&check);
    }
  }
  Examinees reached = all;
  std::erase_if(reached, [](const Examinee* host) { return host->notes.unreachable.has_value(); });
  collect_host_tools(fleet, reached, options);
  double steps_done = 0;
  for (const Check* check : afterwards) {
    os::progress::show("preflight: " + check->name,
                       ++steps_done / static_cast<double>(afterwards.size() + 1));
    try_sound_hosts(fleet, all, *check, options);
  }
  return output_so_far(fleet, all);
}

}  // namespace shakedown::preflight
