#include <fmt/format.h>

#include "core/text.h"
#include "diagnose/commands.h"
#include "diagnose/live.h"
#include "diagnose/waits.h"
#include "fleet/cluster_options.h"
#include "fleet/slurm.h"

namespace shakedown::diagnose {
namespace {

SettingList settings_of_diagnose(LiveOptions& o) {
  return {{"slurm_job", as_text("ID", o.job.slurm_job), "Look at this Slurm job, on its own nodes"},
          {"master_port", as_text("PORT", o.job.master_port),
           "Among several jobs on the hosts, the one with this MASTER_PORT"},
          {"patience", as_positive_time(o.patience),
           "A job is hung once it has stood still for this long; give more for longer steps"}};
}

Hosts hosts_of_slurm_job(const std::string& job) {
  const os::Finished listed =
      os::run({{"squeue", "--noheader", "--format=%N", "--jobs=" + job}}, Seconds{30});
  if (!listed.succeeded() || trim(listed.output).empty()) {
    throw bad_input({"--slurm-job"}, fmt::format("Slurm runs no job {}", in_quotes(job)),
                    "give the number of a running job, as squeue shows it");
  }
  Hosts hosts;
  for (std::string& name : expand_host_list(trim(listed.output)))
    hosts.push_back({std::move(name)});
  return hosts;
}

Diagnosis diagnose_as_asked(const Arguments& arguments) {
  LiveOptions options;
  read_flags(settings_of_diagnose(options), arguments);
  const std::string& job = options.job.slurm_job;
  if (arguments.has("FILE")) {
    if (!arguments.has("--hosts") && job.empty()) return diagnose_saved(arguments.all("FILE"));
    throw bad_input({}, "both saved files and a live job were named", "give one of the two");
  }
  if (const fleet::LauncherOptions cluster = fleet::launcher_options_from(arguments);
      fleet::is_kubernetes(cluster) && !cluster.kubernetes.pods) {
    throw bad_input({}, "a job can be seen only from inside its own pods, not from new ones",
                    "give their labels with --pods, as in --pods job-name=train");
  }
  if (job.empty()) {
    const Hosts hosts = fleet::hosts_from(arguments);
    return diagnose_live(fleet::launcher_from(arguments), hosts, options);
  }
  const Hosts hosts =
      arguments.has("--hosts") ? fleet::hosts_from(arguments) : hosts_of_slurm_job(job);
  return diagnose_live(fleet::has_launcher_flags(arguments)
                           ? fleet::launcher_from(arguments)
                           : fleet::slurm_launcher({"--jobid=" + job}),
                       hosts, options);
}

std::string advice_for(const Diagnosis& diagnosis) {
  const std::vector<Culprit>& culprits = diagnosis.finding.culprits;
  if (culprits.empty()) {
    if (diagnosis.has_silent_hosts) {
      return "Some hosts could not be asked, and the culprit may be there. `shakedown preflight` "
             "says why.";
    }
    if (diagnosis.state == JobState::hung)
      return "No host is named. Check what the ranks share: storage, the network and the job's own "
             "code.";
    return "";
  }
  const std::string host = culprits[0].host.value_or("that rank's host");
  switch (culprits[0].kind) {
    case Fault::mismatch:
      return "Look in the job's code for a branch that only that rank takes. Another host will not "
             "help.";
    case Fault::link:
    case Fault::gpu:
    case Fault::dead:
      return fmt::format(
          "Restart the job without {}, and test that host with `shakedown preflight`.", host);
    case Fault::frozen:
      return fmt::format(
          "Find out what stopped it on {}. A stopped process goes on after `kill -CONT`.", host);
    default:
      return "Restart with that rank on another host. If the fault follows the rank, the cause is "
             "in the job or its data.";
  }
}

Blocks blocks_of(const Diagnosis& diagnosis) {
  const Finding& finding = diagnosis.finding;
  const std::string state = diagnosis.state == JobState::unknown
                                ? "The job's state is unknown"
                                : "The job is " + name_of(diagnosis.state);
  Lines lead{{fmt::format("{}: {}.", state, finding.summary), advice_for(diagnosis)}};
  lead.items.insert(lead.items.end(), finding.unchecked.begin(), finding.unchecked.end());
  Blocks blocks{lead};
  if (finding.culprits.size() > 1) {
    List named;
    for (const Culprit& culprit : finding.culprits) named.items.push_back(culprit.evidence);
    blocks.emplace_back(named);
  }
  Table places{{"count", "ranks", "hosts", "where"}};
  for (const Crowd& crowd : finding.places) {
    places.rows.push_back({std::to_string(crowd.count), crowd.ranks.empty() ? unknown : crowd.ranks,
                           crowd.hosts.empty() ? unknown : join(crowd.hosts, ", "), crowd.place});
  }
  if (!places.rows.empty()) blocks.emplace_back(places);
  return blocks;
}

Answer<Diagnosis> answer_diagnose(const Arguments& arguments) {
  const Diagnosis diagnosis = diagnose_as_asked(arguments);
  const ExitCode exit = diagnosis.state == JobState::running   ? ExitCode::done
                        : diagnosis.state == JobState::unknown ? ExitCode::inconclusive
                                                               : ExitCode::rejected;
  return {.record = diagnosis, .shown = blocks_of(diagnosis), .exit = exit};
}

}  // namespace

agent::Tasks diagnose_tasks() {
  return {{"look_at_ranks", look_at_ranks}, {"time_waits", time_waits}};
}

Command diagnose_command() {
  LiveOptions defaults;
  std::vector<Option> options = flags_of(settings_of_diagnose(defaults));
  options.push_back({.name = "FILE",
                     .help = "Instead of a live job: flight-recorder dumps, RAS reports, stacks or "
                             "watchdog logs, or folders of them",
                     .many = true});
  return {.name = "diagnose",
          .summary = "Say whether a job runs or hangs, and which rank holds it up",
          .example = "diagnose --hosts hosts.txt",
          .options = fleet::with_cluster_options(options),
          .answer = answer_diagnose};
}

}  // namespace shakedown::diagnose
