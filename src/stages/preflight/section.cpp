#include <fmt/format.h>

#include <set>

#include "core/text.h"
#include "stage/section_parts.h"
#include "stages/preflight/stage.h"
#include "stages/preflight/table.h"

namespace shakedown::preflight {
namespace {

// Their list is folded, and "passed" must not seem to cover them.
std::string checks_never_made(const PreflightResult& result) {
  std::set<std::string> all;
  std::set<std::string> made;
  for (const HostHealth& host : result.hosts) {
    for (const CheckResult& check : host.checks) {
      all.insert(check.name);
      if (check.state != HealthState::unchecked) made.insert(check.name);
    }
  }
  if (made.size() == all.size()) return "";
  return fmt::format(" Of {}, {} could be made on no host.", counted(all.size(), "check"),
                     all.size() - made.size());
}

}  // namespace

Section host_gate_section(const Evidence& evidence) {
  constexpr std::size_t most_findings = 20;
  Section section{"Host gate"};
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

}  // namespace shakedown::preflight
