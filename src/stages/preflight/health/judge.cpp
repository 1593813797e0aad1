#include "stages/preflight/health/judge.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

const std::string reachable_check = "reachable";

CheckResult tool_hung(const std::string& what, Seconds after) {
  return check_failed(
      fmt::format("{} hung, and was ended at its timeout of {}", what, format_duration(after)),
      "reboot or replace the host; if the check is only slow, give it a longer timeout");
}

CheckResult judge_reach(const HostNotes& notes) {
  if (notes.not_run.contains(reachable_check))
    return check_not_made(notes.not_run.at(reachable_check));
  if (!notes.unreachable) return check_passed("its agent answered");
  const std::vector<std::string_view> lines = split(*notes.unreachable, '\n');
  return check_failed("unreachable: " + std::string(lines[0]),
                      lines.size() > 1 ? std::string(lines[1])
                                       : "check that it is up, and that the launcher gets in");
}

CheckResult judge_built_in_check(const Check& check, const HealthCase& subject) {
  if (!wants_check(subject.options, check.name)) return check_not_made("skipped");
  const auto& not_run = subject.host.notes.not_run;
  if (not_run.contains(check.name)) return check_not_made(not_run.at(check.name));
  for (const Source& source : check.needs) {
    for (const ToolOutput* run : subject.host.runs_of(source.name)) {
      if (run->hung_after) return tool_hung(source.name, *run->hung_after);
    }
  }
  if (check.why_not_applicable != nullptr) {
    if (const auto why = check.why_not_applicable(subject)) return check_not_made(*why);
  }
  return check.judge(subject);
}

CheckResult judge_user_check(const ToolOutput& run) {
  constexpr int shell_found_no_command = 127;
  if (run.hung_after) return tool_hung("it", *run.hung_after);
  const int code = run.exit_code.value_or(shell_found_no_command);
  const std::string detail = describe_exit(code, run.text);
  if (code == shell_found_no_command) return check_not_made(detail);
  return code == 0 ? check_passed(detail) : check_failed(detail, "run it on the host to see why");
}

std::vector<CheckResult> checks_of_host(const HealthCase& subject) {
  std::vector<CheckResult> checks;
  const auto add = [&](const std::string& name, CheckResult result) {
    result.name = name;
    if (result.state == HealthState::unchecked && requires_check(subject.options, name)) {
      result.state = HealthState::fail;
      result.detail = "required, but unchecked: " + result.detail;
      result.next_step = "give the host what the check needs, or do not require it";
    }
    checks.push_back(std::move(result));
  };
  const HostOutput& output = *subject.host.output;
  if (output.notes) add(reachable_check, judge_reach(*output.notes));
  if (output.notes && checks[0].state != HealthState::pass) return checks;
  for (const Check& check : all_checks()) {
    add(check.name, judge_built_in_check(check, subject));
  }
  for (const ToolOutput& run : output.tools) {
    if (!run.tool.starts_with(host_tool::user_check)) continue;
    add(run.tool.substr(host_tool::user_check.size()), judge_user_check(run));
  }
  for (const UserCheck& check : subject.options.user_checks) {
    if (std::ranges::count(checks, check.name, &CheckResult::name) > 0) continue;
    add(check.name, check_not_made("it was not run"));
  }
  return checks;
}

HealthState state_of_host(const std::vector<CheckResult>& checks, const HealthCase& subject) {
  const auto any_is = [&](HealthState state) {
    return std::ranges::count(checks, state, &CheckResult::state) > 0;
  };
  if (any_is(HealthState::fail)) return HealthState::fail;
  const auto count = std::ranges::find(checks, "accelerators", &CheckResult::name);
  const bool went_unseen = count != checks.end() && count->state == HealthState::unchecked &&
                           wants_check(subject.options, count->name) &&
                           !subject.host.notes.not_run.contains(count->name);
  if (went_unseen && should_have_accelerators(subject)) return HealthState::unchecked;
  if (any_is(HealthState::warn)) return HealthState::warn;
  return any_is(HealthState::pass) ? HealthState::pass : HealthState::unchecked;
}

}  // namespace

const Checks& all_checks() {
  static const Checks all = [] {
    Checks checks;
    for (const auto family : {inventory_checks, gpu_checks, setup_checks, device_checks,
                              software_checks, network_checks}) {
      for (Check& check : family()) checks.push_back(std::move(check));
    }
    return checks;
  }();
  return all;
}

Source tool_source(std::vector<std::string> argv) {
  std::string name = argv.at(0);
  return {std::move(name),
          [argv = std::move(argv)](const auto&, const auto&) { return Invocation{argv}; }};
}

// head starts each file with the line "==> PATH <==".
Source file_source(std::string name, const std::string& patterns) {
  Source source =
      tool_source({"/bin/sh", "-c", "head -v -c 65536 -- " + patterns + " 2>/dev/null"});
  return {std::move(name), std::move(source.invocation), "head"};
}

std::map<std::string, std::string> files_read(const HostReadings& host, const std::string& name) {
  static const RE2 heading("==> (.+) <==");
  std::map<std::string, std::string> files;
  for (const ToolOutput* run : host.runs_of(name)) {
    std::string path;
    for (const std::string_view line : split(run->text, '\n')) {
      if (RE2::FullMatch(std::string(line), heading, &path)) {
        files[path].clear();
      } else if (!path.empty()) {
        files[path].append(line).push_back('\n');
      }
    }
  }
  for (auto& [path, text] : files) text = std::string(trim(text));
  return files;
}

CheckResult check_passed(std::string detail) {
  return {"", HealthState::pass, std::move(detail), std::nullopt};
}

CheckResult check_warned(std::string detail, std::string next_step) {
  return {"", HealthState::warn, std::move(detail), std::move(next_step)};
}

CheckResult check_failed(std::string detail, std::string next_step) {
  return {"", HealthState::fail, std::move(detail), std::move(next_step)};
}

CheckResult check_not_made(std::string why) {
  return {"", HealthState::unchecked, std::move(why), std::nullopt};
}

std::string describe_exit(int code, const std::string& text) {
  constexpr std::size_t longest_quote = 200;
  const std::string_view said = trim(split(trim(text), '\n').back()).substr(0, longest_quote);
  return fmt::format("exited with code {}{}{}", code, said.empty() ? "" : ": ", said);
}

std::string why_tool_told_nothing(const HostReadings& host, const std::string& tool) {
  const std::vector<const ToolOutput*> runs = host.runs_of(tool);
  if (runs.empty()) return "there is no output of " + tool;
  if (runs[0]->missing) return tool + " is not on PATH";
  const int code = runs[0]->exit_code.value_or(0);
  if (code == 0) return "the output of " + tool + " does not tell";
  return tool + " " + describe_exit(code, runs[0]->text);
}

CheckResult not_told_by(const HostReadings& host, const std::string& tool) {
  return check_not_made(why_tool_told_nothing(host, tool));
}

std::string list_faults(const std::set<std::string>& faults) {
  return list_briefly({faults.begin(), faults.end()}, 4);
}

std::string describe_odd_value(const std::string& what, const std::string& value,
                               const Census& census) {
  std::size_t each = 0;
  for (const auto& [other, count] : census.hosts_by_value) each = std::max(each, count);
  std::vector<std::string> leaders;
  for (const auto& [other, count] : census.hosts_by_value) {
    if (count == each && other != value) leaders.push_back(other);
  }
  if (leaders.empty()) return "";
  const bool is_tied =
      census.hosts_by_value.contains(value) && census.hosts_by_value.at(value) == each;
  if (census.hosts == 2) {
    return fmt::format("{} is {} here and {} on the other host, and either may be the odd one",
                       what, value, leaders.front());
  }
  return fmt::format("{} is {} here and {} on {} of {} hosts{}", what, value, list_briefly(leaders),
                     each * leaders.size(), census.hosts,
                     is_tied ? ", and with no majority either may be the odd one" : "");
}

PreflightResult judge_hosts(const std::vector<HostOutput>& hosts, const PreflightOptions& options) {
  std::vector<HostReadings> readings(hosts.size());
  std::ranges::transform(hosts, readings.begin(), read_host_output);
  const Peers peers = survey_peers(readings, options);
  PreflightResult result;
  for (const HostReadings& host : readings) {
    const HealthCase subject{host, peers, options};
    std::vector<CheckResult> checks = checks_of_host(subject);
    const HealthState state = state_of_host(checks, subject);
    result.hosts.push_back({host.name(), state, std::move(checks), host.versions});
  }
  // The oldest, and unknown if that of any host is.
  for (const HostOutput& host : hosts) {
    if (!host.notes) return {std::nullopt, std::move(result.hosts)};
    const double at_s = host.notes->checked_at_s;
    result.checked_at_s = std::min(result.checked_at_s.value_or(at_s), at_s);
  }
  return result;
}

std::vector<std::string> health_check_names() {
  std::vector<std::string> names(all_checks().size());
  std::ranges::transform(all_checks(), names.begin(), &Check::name);
  return names;
}

std::vector<std::string> checks_between_hosts() {
  std::vector<std::string> names;
  for (const Check& check : all_checks()) {
    if (check.trial.run != nullptr) names.push_back(check.name);
  }
  return names;
}

void require_free_check_name(const std::string& name, const std::vector<UserCheck>& others) {
  static const RE2 plain_name(R"(\w[\w.-]{0,63})");
  if (!RE2::FullMatch(name, plain_name)) {
    throw bad_input({}, in_quotes(name) + " cannot name a check",
                    "use up to 64 letters, digits, dots, - and _");
  }
  if (name == reachable_check || std::ranges::count(health_check_names(), name) > 0 ||
      std::ranges::count(others, name, &UserCheck::name) > 0) {
    throw bad_input({}, "there is a check named " + name + " already", "choose another name");
  }
}

std::vector<std::string> hosts_in_state(const PreflightResult& result, HealthState state) {
  std::vector<std::string> names;
  for (const HostHealth& host : result.hosts) {
    if (host.state == state) names.push_back(host.name);
  }
  return names;
}

std::string why_host_failed(const HostHealth& host) {
  std::vector<std::string> reasons;
  for (const CheckResult& check : host.checks) {
    if (check.state == HealthState::fail) reasons.push_back(check.name + ": " + check.detail);
  }
  return join(reasons, "; ");
}

}  // namespace shakedown::preflight
