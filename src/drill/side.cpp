#include "drill/side.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "core/text.h"
#include "drill/watch.h"
#include "fleet/all_hosts.h"
#include "job/scratch.h"
#include "os/progress.h"
#include "supervise/providers/provider.h"
#include "supervise/state.h"

namespace shakedown::drill {
namespace {

// One to take over, and one in case that fails its test.
constexpr std::size_t drill_spares_by_default = 2;
constexpr std::uint64_t token_checkpoint_bytes = 256U << 10U;

std::string checkpoint_folder_in_command(const std::string& command) {
  static const RE2 after_flag{
      R"((?i:save|checkpoint|ckpt|output)[\w.-]*[= ]+["']?(\{scratch\}[\w./-]*))"};
  static const RE2 any_folder{R"((\{scratch\}[\w/-]*)(?:[^\w./-]|$))"};
  std::string folder = "{scratch}";
  if (RE2::PartialMatch(command, after_flag, &folder)) return folder;
  if (command.find("{scratch}") == command.rfind("{scratch}")) {
    RE2::PartialMatch(command, any_folder, &folder);
  }
  return folder;
}

// Returns where the job's checkpoints go, and has the step replay write and resume them.
std::string prepare_drill_checkpoints(const Drill& drill, const std::string& scratch,
                                      job::JobSpec& job) {
  auto* replay = std::get_if<collective::ReplaySpec>(&job.work);
  if (replay == nullptr) {
    const std::string& supervised = drill.real.options.checkpoints.folder;
    return drill.options.checkpoints.value_or(
        supervised.starts_with("{scratch}")
            ? supervised
            : checkpoint_folder_in_command(std::get<std::string>(job.work)));
  }
  if (!drill.replay_can_resume || !drill.options.needs_checkpoint) return "";
  if (replay->checkpoint_every == 0) {
    replay->checkpoint_every = static_cast<int>(drill.options.steady_steps);
    replay->checkpoint_bytes = token_checkpoint_bytes;
  }
  return replay->resume_folder.emplace(scratch + "/checkpoints");
}

// The real run's supervisor, kept away from its checkpoints, alerts and provider.
supervise::Assignment drill_assignment(const Drill& drill, const std::string& scratch,
                                       const os::Path& out) {
  supervise::Assignment assignment = drill.real;
  assignment.scratch = scratch;
  assignment.out = out;
  assignment.watch_only = drill.options.job_recovers;

  supervise::Options& options = assignment.options;
  if (!options.start_limit) options.start_limit = assignment.job.start_limit;
  // The victim is healthy: it must give way to a spare all the same, and must not be drained.
  options.strikes = 1;
  if (drill.options.fault != FaultKind::terminate)
    options.provider = {.kind = supervise::ProviderKind::none};
  options.restart_when_slow = false;
  options.notify.reset();
  options.prometheus_file.reset();
  options.checkpoints.durable = {};
  options.checkpoints.deadline = {};
  options.checkpoints.folder = prepare_drill_checkpoints(drill, scratch, assignment.job);
  return assignment;
}

const std::string world_size_gap = "resuming at another world size";

void explain_replacement(const Drill& drill, DrillResult& result) {
  const Hosts& spares = drill.real.spares;
  std::vector<DrillGap>& gaps = result.not_measured;
  if (result.recovered_by == "job") {
    gaps.push_back({"detection, teardown and replacement",
                    "the job does them out of sight, so their time is part of restore"});
  } else if (!result.replacement && result.world_size_after) {
    const std::string zone = result.required_zone ? " in zone " + *result.required_zone : "";
    const std::string lack = spares.empty()
                                 ? "there was no spare" + zone
                                 : "no spare (" + list_briefly(names_of(spares)) + ") took over";
    const bool is_whole = result.world_size_after == result.world_size_before;
    gaps.push_back({"replacement", lack + (is_whole ? ", so the job was restarted in place"
                                                    : ", so the job went on with fewer hosts")});
  } else if (result.replacement && !result.prepare_s) {
    gaps.push_back({"preparing a new host, such as an image pull",
                    drill.real.options.prepare ? "the spare had been prepared before the fault"
                                               : "the recipe has no supervise.prepare"});
  }
  const auto is_in_zone = [&](const Host& host) {
    return !host.zone || host.zone == result.required_zone;
  };
  if (!result.replacement && result.recovered_by != "job" && result.required_zone &&
      std::ranges::none_of(spares, is_in_zone)) {
    result.replacement_in_zone = false;
  }
  if (result.replacement && !result.replacement_in_zone) {
    gaps.push_back({"the replacement's zone", "the hosts have no zone= in their hosts file"});
  }
}

void explain_restore(const Drill& drill, bool saw_checkpoint, DrillResult& result) {
  const auto* replay = std::get_if<collective::ReplaySpec>(&drill.real.job.work);
  if (result.resumed_from_checkpoint == false && !saw_checkpoint) {
    result.not_measured.push_back(
        {"loading a checkpoint",
         replay != nullptr && !drill.replay_can_resume
             ? "job.scratch names no folder that the hosts share, so the job began again"
             : "none was complete at the fault, so the job began again; with drill.checkpoints, "
               "the fault waits for one"});
  } else if (replay != nullptr && result.restore_s) {
    result.not_measured.push_back(
        {"a real job's start-up and checkpoint", "the step replay stood in for the job"});
  }
}

// Says of each figure that the drill left unknown, why.
void explain_drill_gaps(const Drill& drill, bool saw_checkpoint, DrillResult& result) {
  if (!result.fault_at_s) return;
  explain_replacement(drill, result);
  explain_restore(drill, saw_checkpoint, result);
  if (!result.resumes_at_another_world_size &&
      std::ranges::count(result.not_measured, world_size_gap, &DrillGap::what) == 0) {
    result.not_measured.push_back({world_size_gap, drill.options.resize_to
                                                       ? "the job did not resume at its own size"
                                                       : "the recipe has no drill.resize_to"});
  }
}

// Ends the run at its first step.
class FirstStepWatch final : public supervise::Observer {
 public:
  void on_event(const JournalEvent& event) override {
    if (event.event == EventKind::stopped && event.is_failure()) {
      failure = event.text;
    }
  }
  void on_step(const StepRecord& step, double /*at_s*/) override {
    if (!first_step) first_step = step.step - step.steps + 1;
  }
  void on_turn(supervise::Control& control) override {
    if (first_step || failure) control.finish();
  }

  std::optional<std::int64_t> first_step;
  std::optional<std::string> failure;
};

void resume_on_fewer_hosts(fleet::Fleet& fleet, supervise::Assignment assignment, int count,
                           DrillResult& result) {
  Hosts& hosts = assignment.placement.hosts;
  std::erase_if(hosts, [&](const Host& host) { return host.name == result.host; });
  hosts.resize(std::min(hosts.size(), static_cast<std::size_t>(count)));
  os::progress::note("drill: resuming once more, on " + counted(hosts.size(), "host"));
  assignment.spares.clear();
  assignment.out += "-resized";
  assignment.watch_only = true;
  FirstStepWatch watch;
  const supervise::Outcome outcome = supervise::supervise(fleet, assignment, watch);
  if (!watch.first_step && !watch.failure) {
    result.not_measured.push_back(
        {world_size_gap, outcome.failure ? outcome.failure->what() : "the job took no step"});
    return;
  }
  result.resumes_at_another_world_size = watch.first_step.value_or(0) > 1;
  if (result.resumes_at_another_world_size == true) return;
  result.warnings.push_back(
      fmt::format("After the drill the job did not resume on {}: {}", counted(hosts.size(), "host"),
                  watch.failure.value_or("it began again at its first step.")));
}

// Terminating a host that nothing can stand in for would prove nothing, and lose it.
void require_way_back(const supervise::Assignment& assignment, const supervise::Provider& provider,
                      const Host& victim) {
  if (!provider.can_terminate()) {
    throw could_not_run("nothing here can terminate " + victim.name,
                        "give kind or terminate under [supervise.provider]");
  }
  if (assignment.watch_only || !assignment.spares.empty() || provider.can_replace() ||
      std::ranges::count(assignment.options.without_spare, supervise::NoSpare::shrink) > 0) {
    return;
  }
  throw could_not_run(victim.name + " was not terminated, as no host could take its place",
                      "name drill.spares, or give the provider a way to replace it");
}

struct OwnFault {
  std::string cause;
};

// A host that only we lost makes the job fail, and any gap in our view falsifies the times.
void throw_if_own_fault(const JournalEvents& events, const DrillResult& result) {
  for (const JournalEvent& event : events) {
    const bool is_after_fault = result.fault_at_s && event.at_s > *result.fault_at_s;
    const std::string gone =
        is_after_fault && result.fault == "terminate" ? result.host.value_or("") : "";
    if (event.event == EventKind::torn_down && event.host && event.host != gone)
      throw OwnFault{*event.host + " was lost to us alone"};
    if (event.event == EventKind::connection && is_after_fault &&
        !event.text.starts_with(gone + " ")) {
      throw OwnFault{event.text};
    }
  }
}

DrillResult inflict_and_watch(const Drill& drill, fleet::Fleet& fleet, const os::Path& out,
                              DrillResult result) {
  DrillOptions options = drill.options;
  const Placement& side = drill.real.placement;
  const Host& victim = drill.victim;
  const bool terminates = options.fault == FaultKind::terminate;
  // An agent that is shut down takes its scratch folder with it, checkpoints and all.
  Hosts keepers = side.hosts;
  if (terminates && keepers.size() > 1) std::erase(keepers, victim);
  const job::Scratch scratch{fleet, keepers, drill.real.job.scratch, "drill-" + side.name};
  const supervise::Assignment assignment = drill_assignment(drill, scratch.path(), out);
  options.needs_checkpoint =
      options.needs_checkpoint && !assignment.options.checkpoints.folder.empty();
  const auto provider =
      supervise::make_provider(assignment.options.provider, assignment.launcher.pods);
  if (terminates) require_way_back(assignment, *provider, victim);

  const auto fault = [&](supervise::Control& control) -> std::future<void> {
    // The supervisor must keep watching while the provider takes its time.
    if (terminates) return std::async(std::launch::async, [&] { provider->terminate(victim); });
    const int signal = options.fault == FaultKind::kill ? SIGKILL : SIGSTOP;
    if (control.signal_workers(victim.name, signal) > 0) return {};
    throw could_not_run("no worker of the job was found on " + victim.name,
                        "name a host on which it runs as drill.host");
  };
  DrillWatch watch{options, assignment.job, fault, std::move(result)};
  const supervise::Outcome outcome = supervise::supervise(fleet, assignment, watch);
  result = watch.result(outcome);
  throw_if_own_fault(outcome.events, result);
  if (result.outcome == DrillOutcome::recovered && result.resumed_from_checkpoint == true) {
    if (result.world_size_after && result.world_size_after != result.world_size_before) {
      result.resumes_at_another_world_size = true;
    } else if (options.resize_to) {
      resume_on_fewer_hosts(fleet, assignment, *options.resize_to, result);
    }
  }
  explain_drill_gaps(drill, watch.saw_checkpoint(), result);
  return result;
}

// Nothing if our own connection spoiled it and it `may_repeat`.
std::optional<DrillResult> drill_side_once(const Drill& drill, fleet::Fleet& fleet,
                                           const os::Path& run_directory, bool may_repeat) {
  const Placement& side = drill.real.placement;
  const Host& victim = drill.victim;
  std::string output = "drill/" + side.name;
  for (int attempt = 2; std::filesystem::exists(run_directory / output); ++attempt) {
    output = fmt::format("drill/{}.attempt-{}", side.name, attempt);
  }
  DrillResult result{.placement = side.name,
                     .host = victim.name,
                     .fault = name_of(drill.options.fault),
                     .recovered_by = drill.options.job_recovers ? "job" : "supervisor",
                     .required_zone = victim.zone,
                     .world_size_before = total_slots(side.hosts),
                     .output = output};
  try {
    fleet::regain_hosts(fleet, side.hosts);
    for (const Host& host : side.hosts) {
      if (const std::optional<Error> loss = fleet.loss(host.name)) throw Error(*loss);
    }
    result = inflict_and_watch(drill, fleet, run_directory / output, result);
  } catch (const OwnFault& fault) {
    if (may_repeat) return std::nullopt;
    result.why = "our own connection spoiled the drill: " + fault.cause + "; run the drill again";
  } catch (const Error& error) {
    result.why = fmt::format("{}; {}", error.what(), error.next_step);
  }
  if (!side.ranks_known) result.world_size_before = result.world_size_after = std::nullopt;
  while (result.why && result.why->ends_with('.')) result.why->pop_back();
  return result;
}

}  // namespace

DrillResult drill_side(const Drill& drill, fleet::Fleet& fleet, const os::Path& run_directory) {
  for (int tries = 1;; ++tries) {
    // A host is terminated only once.
    const bool may_repeat =
        drill.options.fault != FaultKind::terminate && tries < job::most_tries_at_a_run;
    if (const auto result = drill_side_once(drill, fleet, run_directory, may_repeat))
      return *result;
    os::progress::note("drill: our own connection spoiled it, so it is made again");
  }
}

Hosts spares_for(const DrillOptions& drill, const Hosts& known, const Placement& side,
                 const Host& victim) {
  Hosts spares;
  if (drill.job_recovers) return spares;
  if (drill.spares) {
    for (const std::string& name : *drill.spares) {
      if (supervise::has_host(side.hosts, name) || supervise::has_host(spares, name)) continue;
      const auto host = std::ranges::find(known, name, &Host::name);
      spares.push_back(host == known.end() ? Host{.name = name, .slots = victim.slots} : *host);
    }
    return spares;
  }
  for (const Host& host : known) {
    if (spares.size() < drill_spares_by_default && host.zone == victim.zone &&
        host.slots == victim.slots && !supervise::has_host(side.hosts, host.name)) {
      spares.push_back(host);
    }
  }
  return spares;
}

}  // namespace shakedown::drill
