#include <fmt/format.h>

#include <algorithm>

#include "core/calendar.h"
#include "core/text.h"
#include "report/acceptance/pages.h"
#include "stage/section_parts.h"

namespace shakedown::acceptance {
namespace {

// A page holds these in full. The table lists all.
constexpr std::size_t most_claims_in_full = 24;
constexpr std::size_t most_evidence_lines = 24;

std::string instance_text(const JudgedCluster& judged, const std::string& name) {
  const JudgedHost* host = judged.find(name);
  return host != nullptr && host->instance_id ? name + " (" + *host->instance_id + ")" : name;
}

// The device that the finding names, or all of its host's where it names none.
std::vector<std::string> identity_lines(const JudgedCluster& judged,
                                        const stage::Finding& finding) {
  std::vector<std::string> lines;
  const JudgedHost* host = judged.find(finding.host);
  if (host == nullptr) return lines;
  for (const stage::DeviceIdentity& device : host->devices) {
    if (!finding.device.empty() && device.device != finding.device) continue;
    std::vector<std::string> parts = {device.model, device.uuid};
    if (!device.serial.empty()) parts.push_back("serial " + device.serial);
    std::erase(parts, "");
    if (!parts.empty()) lines.push_back(device.device + ": " + join(parts, ", "));
  }
  return lines;
}

Section claim_of(const JudgedCluster& judged, const stage::Finding& finding, std::size_t number) {
  Section section{fmt::format("Fault {}: {} ({})", number, culprit_of(finding), finding.check)};
  Table facts{.rows = {{"Found", finding.text}, {"Yardstick", yardstick_text(finding.yardstick)}}};
  if (const JudgedHost* host = judged.find(finding.host)) {
    facts.rows.push_back({"Host", host->name + (host->zone ? ", in zone " + *host->zone : "")});
    facts.rows.push_back({"Instance id", host->instance_id.value_or("the host does not tell")});
  }
  if (!finding.hosts_behind.empty()) {
    std::vector<std::string> hosts;
    hosts.reserve(finding.hosts_behind.size());
    for (const auto& host : finding.hosts_behind) hosts.push_back(instance_text(judged, host));
    facts.rows.push_back({"Hosts", join(hosts, ", ")});
  }
  if (const auto devices = identity_lines(judged, finding); !devices.empty()) {
    facts.rows.push_back({devices.size() == 1 ? "Device" : "Devices", join(devices, "; ")});
  }
  facts.rows.push_back({"When", format_utc(finding.at_s)});
  section.add(facts);
  if (!finding.evidence.empty()) {
    std::vector<std::string> lines = stage::short_list(finding.evidence, most_evidence_lines).items;
    section.add(Paragraph{"The measurements:"});
    section.add(Preformatted{join(lines, "\n")});
  }
  if (!finding.reproduce.empty()) {
    section.add(Paragraph{"To reproduce it:"});
    section.add(Preformatted{finding.reproduce});
  }
  return section;
}

}  // namespace

Document claim_document(const Evidence& evidence, const JudgedCluster& judged) {
  std::vector<stage::Finding> claims = judged.findings;
  std::erase_if(claims, [](const stage::Finding& finding) { return !finding.confirmed; });
  Document document{.title = "Claim for faulty capacity"};
  if (claims.empty()) {
    document.headline = "No fault of the hardware was confirmed, so there is nothing to claim.";
    return document;
  }
  document.headline = fmt::format(
      "An acceptance test of {} found {}, confirmed by a second measurement. Please repair or "
      "replace what is listed, and credit the time for which it could not be used.",
      counted(judged.hosts.size(), judged.instance_type ? *judged.instance_type + " host" : "host"),
      counted(claims.size(), "fault"));
  document.notice = cluster_notice(evidence, judged);
  Table overview{{"no.", "what", "instance id", "found"}, {}};
  for (const stage::Finding& claim : claims) {
    const JudgedHost* host = judged.find(claim.host);
    overview.rows.push_back({std::to_string(overview.rows.size() + 1), culprit_of(claim),
                             host != nullptr ? host->instance_id.value_or(unknown) : "",
                             claim.text});
  }
  if (claims.size() > 1) document.sections.push_back({"Faults", {overview}});
  for (std::size_t i = 0; i < std::min(claims.size(), most_claims_in_full); ++i) {
    document.sections.push_back(claim_of(judged, claims[i], i + 1));
  }
  Section method{"How it was measured", {terms_table(judged)}};
  if (!judged.agreement.sources.empty()) method.add(List{judged.agreement.sources});
  method.add(Paragraph{"Measured by shakedown " SHAKEDOWN_VERSION
                       ". Its folder holds every measurement in records.jsonl, and the output of "
                       "the hosts' own tools in raw/."});
  document.sections.push_back(method);
  return document;
}

}  // namespace shakedown::acceptance
