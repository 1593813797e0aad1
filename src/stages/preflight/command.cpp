#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "collective/worker.h"
#include "fleet/cluster_options.h"
#include "stages/preflight/commands.h"
#include "stages/preflight/files.h"
#include "stages/preflight/folder.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/options.h"
#include "stages/preflight/table.h"

namespace shakedown::preflight {
namespace {

void refuse_mixed_preflight_sources(const Arguments& arguments) {
  const auto refuse = [&](const std::string& source, const std::vector<std::string>& others) {
    for (const std::string& other : others) {
      if (!arguments.has(source) || !arguments.has(other)) continue;
      throw bad_input({other}, "does not go with " + source, "leave one of them out");
    }
  };
  refuse("--from", {"--local", "--hosts", "--launcher", "--launcher-args", "--check",
                    "--xid-window", "--dcgm-level"});
  for (const char* source : {"--from", "--local"})
    refuse(source, {"--selector", "--image", "--pod-template", "--pods", "--namespace"});
  refuse("--local", {"--hosts", "--launcher", "--launcher-args"});
}

std::vector<HostOutput> collect_live_output(const Arguments& arguments,
                                            const PreflightOptions& options) {
  const bool is_local = arguments.has("--local");
  // Slurm gives a prolog no search path.
  if (is_local) ::setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 0);
  const std::string own_name =
      os::environment_value("SLURMD_NODENAME").value_or(collective::own_hostname());
  const Hosts hosts = is_local ? Hosts{Host{.name = own_name}} : fleet::hosts_from(arguments);
  fleet::Fleet fleet{
      is_local ? fleet::Launcher{} : fleet::launcher_from(arguments), hosts, {.keep_going = true}};
  return collect_preflight(fleet, hosts, options);
}

Answer<PreflightResult> answer_preflight(const Arguments& arguments) {
  refuse_mixed_preflight_sources(arguments);
  PreflightOptions options{.user_checks = user_checks_from(arguments), .is_acceptance = true};
  read_flags(settings_of(options), arguments);
  const std::optional<std::string> from = arguments.find("--from");
  const std::optional<std::string> out = arguments.find("--out");
  Answer<PreflightResult> answer;
  std::vector<HostOutput> hosts;
  if (from) hosts = read_saved_output(*from, answer.warnings);
  if (out) prepare_preflight_folder(*out);
  if (!from) hosts = collect_live_output(arguments, options);
  answer.record = judge_hosts(hosts, options);
  const PreflightResult& result = answer.record;
  answer.shown = preflight_blocks(result);
  if (out) {
    write_preflight_files(*out, hosts, result);
    if (!from) save_raw_output(*out, hosts);
    answer.shown.emplace_back(
        Paragraph{"The hosts that passed are in " + (os::Path(*out) / "passed.hosts").string()});
  }
  if (!hosts_in_state(result, HealthState::unchecked).empty()) {
    answer.exit = ExitCode::inconclusive;
  }
  if (!hosts_in_state(result, HealthState::fail).empty()) answer.exit = ExitCode::rejected;
  return answer;
}

}  // namespace

Command preflight_command() {
  std::vector<Option> options = {
      {"--local", "", "Check only this host, as in a Slurm prolog"},
      {"--from", "DIR", "Judge saved output instead: a folder for each host"},
      {"--out", "DIR", "Write the results, the hosts that passed and JUnit XML here"},
      {.name = "--check",
       .value = "NAME=COMMAND",
       .help = "A check of your own, which passes by exiting with 0",
       .many = true}};
  PreflightOptions defaults;
  std::ranges::copy(flags_of(settings_of(defaults)), std::back_inserter(options));
  return {.name = "preflight",
          .summary = "Check that every host is healthy, and like the others",
          .example = "preflight --hosts hosts.txt --require dcgm,efa --out preflight",
          .options = fleet::with_cluster_options(options),
          .answer = answer_preflight};
}

}  // namespace shakedown::preflight
