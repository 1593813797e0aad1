#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/json.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "stages/preflight/commands.h"
#include "stages/preflight/files.h"
#include "stages/preflight/folder.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/table.h"
#include "stages/preflight/user_checks.h"

namespace shakedown::preflight {
namespace {

std::vector<std::string> check_names_from(const Arguments& arguments, const std::string& option,
                                          const std::vector<UserCheck>& user_checks) {
  std::vector<std::string> known = health_check_names();
  for (const UserCheck& check : user_checks) known.push_back(check.name);
  std::vector<std::string> names = arguments.list(option);
  for (std::string& name : names) {
    if (std::ranges::count(known, name) == 0) name = to_lower(name);
    if (std::ranges::count(known, name) > 0) continue;
    throw bad_input({option}, "there is no check " + in_quotes(name),
                    "choose among " + join(known, ", "));
  }
  return names;
}

Seconds preflight_time_from(const Arguments& arguments, const std::string& option) {
  const Seconds time = arguments.parsed(option, parse_duration);
  if (time <= Seconds{0}) throw bad_input({option}, "is no time at all", "give one such as 60s");
  return time;
}

PreflightOptions preflight_options_from(const Arguments& arguments) {
  PreflightOptions options{.is_acceptance = true};
  options.user_checks = user_checks_from(arguments);
  options.required = check_names_from(arguments, "--require", options.user_checks);
  options.skipped = check_names_from(arguments, "--skip", options.user_checks);
  for (const std::string& name : options.skipped) {
    if (std::ranges::count(options.required, name) == 0) continue;
    throw bad_input({"--skip"}, name + " is required too", "take it out of one of the two lists");
  }
  const auto count_from = [&](const std::string& option) -> std::optional<int> {
    if (!arguments.has(option)) return std::nullopt;
    return static_cast<int>(arguments.integer(option, 0, 1024));
  };
  options.accelerators = count_from("--accelerators");
  options.efa_devices = count_from("--efa-devices");
  options.timeout = preflight_time_from(arguments, "--timeout");
  options.xid_window = preflight_time_from(arguments, "--xid-window");
  options.dcgm_level = static_cast<int>(arguments.integer("--dcgm-level", 1, 4));
  return options;
}

void refuse_mixed_preflight_sources(const Arguments& arguments) {
  const auto refuse = [&](const std::string& source, const std::vector<std::string>& others) {
    for (const std::string& other : others) {
      if (!arguments.has(source) || !arguments.has(other)) continue;
      throw bad_input({other}, "does not go with " + source, "leave one of them out");
    }
  };
  refuse("--from", {"--local", "--hosts", "--launcher", "--launcher-args", "--check",
                    "--xid-window", "--dcgm-level"});
  refuse("--local", {"--hosts", "--launcher", "--launcher-args"});
}

// As Slurm calls it, where a prolog runs.
std::string name_of_this_host() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return os::environment_value("SLURMD_NODENAME").value_or(name.data());
}

std::vector<HostOutput> collect_live_output(const Arguments& arguments,
                                            const PreflightOptions& options) {
  const bool is_local = arguments.has("--local");
  // Slurm gives a prolog no search path.
  if (is_local) ::setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 0);
  const Hosts hosts =
      is_local ? Hosts{Host{.name = name_of_this_host()}} : fleet::hosts_from(arguments);
  fleet::Fleet fleet{
      is_local ? fleet::Launcher{} : fleet::launcher_from(arguments), hosts, {.keep_going = true}};
  return collect_preflight(fleet, hosts, options);
}

Reply answer_preflight(const Arguments& arguments) {
  refuse_mixed_preflight_sources(arguments);
  const PreflightOptions options = preflight_options_from(arguments);
  const std::optional<std::string> from = arguments.find("--from");
  const std::optional<std::string> out = arguments.find("--out");
  Reply reply;
  std::vector<HostOutput> hosts;
  if (from) hosts = read_saved_output(*from, reply.warnings);
  if (out) prepare_preflight_folder(*out);
  if (!from) hosts = collect_live_output(arguments, options);
  const PreflightResult result = judge_hosts(hosts, options);
  reply.json = result;
  reply.text = preflight_text(result);
  if (out) {
    write_preflight_files(*out, hosts, result);
    if (!from) save_raw_output(*out, hosts);
    reply.text +=
        "The hosts that passed are in " + (os::Path(*out) / "passed.hosts").string() + "\n";
  }
  if (!hosts_in_state(result, health_state::unchecked).empty()) {
    reply.exit = ExitCode::inconclusive;
  }
  if (!hosts_in_state(result, health_state::fail).empty()) reply.exit = ExitCode::rejected;
  return reply;
}

}  // namespace

Command preflight_command() {
  return {
      .name = "preflight",
      .summary = "Check that every host is healthy, and like the others",
      .example = "preflight --hosts hosts.txt --require dcgm,efa --out preflight",
      .options = fleet::with_cluster_options({
          {"--local", "", "Check only this host, as in a Slurm prolog"},
          {"--from", "DIR", "Judge saved output instead: a folder for each host"},
          {"--out", "DIR", "Write the results, the hosts that passed and JUnit XML here"},
          {.name = "--require",
           .value = "CHECKS",
           .help = "Fail a host on which these cannot be made",
           .many = true},
          {.name = "--skip", .value = "CHECKS", .help = "Leave these out", .many = true},
          {.name = "--check",
           .value = "NAME=COMMAND",
           .help = "A check of your own, which passes by exiting with 0",
           .many = true},
          {"--accelerators", "N", "On each host, or 0; by default its slots, type and peers tell"},
          {"--efa-devices", "N", "On each host, or 0; by default its type and peers tell"},
          {"--timeout", "TIME", "For each check", "60s"},
          {"--dcgm-level", "N", "1 takes seconds, 2 minutes, 3 and 4 up to hours", "1"},
          {"--xid-window", "TIME", "How far back to read the kernel's log", "24h"},
      }),
      .answer = answer_preflight};
}

}  // namespace shakedown::preflight
