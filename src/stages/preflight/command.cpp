#include "options/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/calendar.h"
#include "core/host_line.h"
#include "core/json.h"
#include "document/markup.h"
#include "fleet/cluster_options.h"
#include "os/files.h"
#include "os/own_addresses.h"
#include "stages/preflight/files.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/options.h"
#include "stages/preflight/stage.h"
#include "stages/preflight/table.h"

namespace shakedown::preflight {
namespace {

// A tool may print bytes that are not UTF-8, which no XML parser takes. JSON's writer mends them.
std::string junit_text(const std::string& text) {
  return escape_markup(parse_json_text(to_text(text)).get<std::string>());
}

std::string junit_case(const std::string& host, const CheckResult& check) {
  const std::string detail = junit_text(check.detail);
  std::string body;
  if (check.state == HealthState::fail) {
    body = fmt::format(R"(<failure message="{}">{}</failure>)", detail,
                       junit_text(check.next_step.value_or("")));
  } else if (check.state == HealthState::unchecked) {
    body = fmt::format(R"(<skipped message="{}"/>)", detail);
  } else {
    body = fmt::format("<system-out>{}: {}</system-out>", name_of(check.state), detail);
  }
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", junit_text(host),
                     junit_text(check.name), body);
}

// A suite for each host, and a case for each check. What is unchecked is skipped.
std::string junit_xml(const PreflightResult& result) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"preflight\">\n";
  for (const HostHealth& host : result.hosts) {
    xml += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
        junit_text(host.name), host.checks.size(),
        std::ranges::count(host.checks, HealthState::fail, &CheckResult::state),
        std::ranges::count(host.checks, HealthState::unchecked, &CheckResult::state));
    for (const CheckResult& check : host.checks) xml += junit_case(host.name, check);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

std::string passed_hosts_text(const std::vector<HostOutput>& hosts, const PreflightResult& result) {
  std::string text = "# Passed shakedown preflight at ";
  text += (result.checked_at_s ? format_utc(*result.checked_at_s) : "an unknown time") + "\n";
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    HealthState state = result.hosts[i].state;
    if (state != HealthState::pass && state != HealthState::warn) continue;
    text += hosts_file_line(hosts[i].host) + "\n";
  }
  return text;
}

// Throws if results could not be written there, or would replace files that are not preflight's.
void prepare_preflight_folder(const os::Path& folder) {
  std::error_code absent;
  if (std::filesystem::exists(folder / preflight_results_file, absent)) return;
  for (const char* name : {raw_output_folder, "passed.hosts", "exclude.txt", "junit.xml"}) {
    if (!std::filesystem::exists(folder / name, absent)) continue;
    throw bad_input({(folder / name).string()}, "is not preflight's, and would be replaced",
                    "choose another --out");
  }
  os::make_private_folder(folder, {});
}

void write_preflight_files(const os::Path& folder, const std::vector<HostOutput>& hosts,
                           const PreflightResult& result) {
  Json json = {{"schema", "shakedown.preflight/1"}};
  json.update(Json(result));
  os::write_file_atomically(folder / preflight_results_file, to_text(json, 2) + "\n");
  os::write_file_atomically(folder / "passed.hosts", passed_hosts_text(hosts, result));
  std::string failed;
  for (const std::string& name : hosts_in_state(result, HealthState::fail)) {
    failed += name + "\n";
  }
  os::write_file_atomically(folder / "exclude.txt", failed);
  os::write_file_atomically(folder / "junit.xml", junit_xml(result));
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
      os::environment_value("SLURMD_NODENAME").value_or(os::own_hostname());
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
  PreflightOptions defaults;
  std::vector<Option> options = flags_of(settings_of(defaults));
  options.insert(options.begin(),
                 {{"--local", "", "Check only this host, as in a Slurm prolog"},
                  {"--from", "DIR", "Judge saved output instead: a folder for each host"},
                  {"--out", "DIR", "Write the results, the hosts that passed and JUnit XML here"},
                  {.name = "--check",
                   .value = "NAME=COMMAND",
                   .help = "A check of your own, which passes by exiting with 0",
                   .many = true}});
  return {.name = "preflight",
          .summary = "Check that every host is healthy, and like the others",
          .example = "preflight --hosts hosts.txt --require dcgm,efa --out preflight",
          .options = fleet::with_cluster_options(options),
          .answer = answer_preflight};
}

}  // namespace shakedown::preflight
