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

CheckResult judge_built_in_check(const Check& check, const HealthCase& subject) {
  if (!wants_check(subject.options, check.name)) return check_not_made("skipped");
  const std::optional<HostNotes>& notes = subject.host.output->notes;
  if (notes && notes->not_run.contains(check.name)) {
    return check_not_made(notes->not_run.at(check.name));
  }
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
  constexpr std::size_t longest_quote = 200;
  if (run.hung_after) return tool_hung("it", *run.hung_after);
  const std::string_view said = trim(split(trim(run.text), '\n').back()).substr(0, longest_quote);
  const int code = run.exit_code.value_or(shell_found_no_command);
  const std::string detail =
      fmt::format("exited with code {}{}{}", code, said.empty() ? "" : ": ", said);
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
  if (output.notes && output.notes->not_run.contains(reachable_check)) {
    add(reachable_check, check_not_made(output.notes->not_run.at(reachable_check)));
    return checks;
  }
  if (output.notes && output.notes->unreachable) {
    const std::vector<std::string_view> lines = split(*output.notes->unreachable, '\n');
    add(reachable_check,
        check_failed("unreachable: " + std::string(lines[0]),
                     lines.size() > 1 ? std::string(lines[1])
                                      : "check that it is up, and that the launcher gets in"));
    return checks;
  }
  if (output.notes) add(reachable_check, check_passed("its agent answered"));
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
  const bool went_unseen = std::ranges::any_of(checks, [](const CheckResult& check) {
    return check.name == "accelerators" && check.state == HealthState::unchecked &&
           check.detail != "skipped";
  });
  if (went_unseen && should_have_accelerators(subject)) return HealthState::unchecked;
  if (any_is(HealthState::warn)) return HealthState::warn;
  return any_is(HealthState::pass) ? HealthState::pass : HealthState::unchecked;
}

}  // namespace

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
