#include "stages/preflight/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "stage/section_parts.h"
#include "stages/preflight/health/judge.h"

namespace shakedown::preflight {
namespace {

// "Of 4 hosts, 3 passed and 1 failed."
std::string preflight_headline(const PreflightResult& result) {
  const std::vector<std::pair<HealthState, std::string>> wordings = {
      {HealthState::pass, "passed"},
      {HealthState::warn, "passed with a warning"},
      {HealthState::fail, "failed"},
      {HealthState::unchecked, "could not be checked"}};
  std::vector<std::string> parts;
  for (const auto& [state, words] : wordings) {
    const std::vector<std::string> names = hosts_in_state(result, state);
    if (names.empty()) continue;
    parts.push_back(fmt::format("{} {}", names.size(), words) +
                    (state == HealthState::pass ? "" : " (" + list_briefly(names) + ")"));
  }
  return fmt::format("Of {}, {}.", counted(result.hosts.size(), "host"), join(parts, ", "));
}

// A row for each check, with the number of hosts in each state.
Table preflight_check_table(const PreflightResult& result) {
  std::vector<std::string> names;
  std::map<std::string, std::map<std::string, std::size_t>> counts;
  for (const HostHealth& host : result.hosts) {
    for (const CheckResult& check : host.checks) {
      if (!counts.contains(check.name)) names.push_back(check.name);
      ++counts[check.name][name_of(check.state)];
    }
  }
  Table table{{"check", "pass", "warn", "fail", "unchecked"}, {}};
  for (const std::string& name : names) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name);
    for (std::size_t column = 1; column < table.header.size(); ++column) {
      row.push_back(std::to_string(counts[name][table.header[column]]));
    }
  }
  return table;
}

// "Passed" must not seem to cover them.
std::string checks_never_made(const PreflightResult& result) {
  std::map<std::string, bool> was_made;
  for (const HostHealth& host : result.hosts) {
    for (const CheckResult& check : host.checks)
      was_made[check.name] |= check.state != HealthState::unchecked;
  }
  const auto never = std::ranges::count_if(was_made, [](const auto& one) { return !one.second; });
  if (never == 0) return "";
  return fmt::format(" Of {}, {} could be made on no host.", counted(was_made.size(), "check"),
                     never);
}

}  // namespace

Section host_checks_section(const Evidence& evidence) {
  constexpr std::size_t most_findings = 20;
  Section section{"Host checks"};
  if (!evidence.preflight) return section;
  const PreflightResult& result = *evidence.preflight;
  section.add(Paragraph{preflight_headline(result) + checks_never_made(result)});
  const auto add_findings = [&](const std::string& title, HealthState state) {
    std::vector<std::string> findings = preflight_findings(result, state);
    if (findings.empty()) return;
    section.add(Subheading{title});
    section.add(stage::short_list(std::move(findings), most_findings));
  };
  add_findings("Failed checks", HealthState::fail);
  add_findings("Checks that warned", HealthState::warn);
  section.add(FoldedTable{"Hosts by check", preflight_check_table(result)});
  Table gaps{{"not checked"}, {}};
  for (const std::string& finding : preflight_findings(result, HealthState::unchecked)) {
    gaps.rows.push_back({finding});
  }
  if (!gaps.rows.empty()) section.add(FoldedTable{"What was not checked, and why", gaps});
  return section;
}

std::vector<std::string> preflight_findings(const PreflightResult& result, HealthState state) {
  std::vector<std::string> lines;
  std::map<std::string, std::vector<std::string>> hosts_by_finding;
  for (const HostHealth& host : result.hosts) {
    for (const CheckResult& check : host.checks) {
      // What a failed host left unchecked no longer matters.
      const bool is_moot = host.state == HealthState::fail && state == HealthState::unchecked;
      if (check.state != state || is_moot) continue;
      const std::string finding =
          check.name + ": " + check.detail + (check.next_step ? ". Next: " + *check.next_step : "");
      if (!hosts_by_finding.contains(finding)) lines.push_back(finding);
      hosts_by_finding[finding].push_back(host.name);
    }
  }
  for (std::string& line : lines) {
    const std::vector<std::string>& hosts = hosts_by_finding.at(line);
    const bool is_all = hosts.size() > 1 && hosts.size() == result.hosts.size();
    line = printable(fmt::format("[{}] {}", is_all ? "all hosts" : list_briefly(hosts), line));
  }
  return lines;
}

Blocks preflight_blocks(const PreflightResult& result) {
  Blocks blocks = {Paragraph{preflight_headline(result) + checks_never_made(result)}};
  for (const auto& [state, title] : {std::pair{HealthState::fail, "Failures"},
                                     {HealthState::warn, "Warnings"},
                                     {HealthState::unchecked, "Not checked"}}) {
    const std::vector<std::string> findings = preflight_findings(result, state);
    if (!findings.empty()) blocks.insert(blocks.end(), {Subheading{title}, List{findings}});
  }
  blocks.insert(blocks.end(), {Subheading{"Hosts by check"}, preflight_check_table(result)});
  return blocks;
}

}  // namespace shakedown::preflight
