#include "report/acceptance/pages.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/calendar.h"
#include "core/text.h"
#include "report/sections/sections.h"
#include "report/wording.h"
#include "stages/all/table.h"
#include "verdict/judge.h"

namespace shakedown::acceptance {
namespace {

TileMap::Tile tile_of(const JudgedHost& host) {
  TileMap::Tile tile{.label = host.name,
                     .group = host.zone ? "zone " + *host.zone : "",
                     .note = name_of(host.state),
                     .hover = host.name + ": " + name_of(host.state)};
  if (host.state == HealthState::unchecked) tile.mark = TileMap::Mark::doubtful;
  if (host.state == HealthState::fail) {
    tile.mark = TileMap::Mark::bad;
    tile.note = "× " + std::ranges::find(host.checks, host.state, &CheckResult::state)->name;
  }
  for (const CheckResult& check : host.checks) {
    const bool is_amiss = check.state == host.state && host.state != HealthState::pass;
    if (is_amiss && tile.hover.size() < 400) tile.hover += "\n" + check.name + ": " + check.detail;
  }
  return tile;
}

Section fleet_section(const JudgedCluster& judged) {
  TileMap map;
  Table hosts{{"rank order", "host", "state", "zone", "instance id"}, {}};
  for (const JudgedHost& host : judged.hosts) {
    map.tiles.push_back(tile_of(host));
    hosts.rows.push_back({std::to_string(hosts.rows.size() + 1), host.name, name_of(host.state),
                          host.zone.value_or(""), host.instance_id.value_or("")});
  }
  std::ranges::stable_sort(map.tiles, {}, &TileMap::Tile::group);
  const auto good = std::ranges::count_if(judged.hosts, &JudgedHost::is_good);
  return {"Fleet",
          {Plot{.title = "Hosts that passed",
                .figure = fmt::format("{} of {}", good, judged.hosts.size()),
                .caption = "A tile for each host. Those that failed are red, and those in doubt "
                           "are amber. Point at one for the reason.",
                .chart = map},
           FoldedTable{"All hosts", hosts}}};
}

Section findings_section(const JudgedCluster& judged) {
  Table table{{"culprit", "check", "found", "yardstick", "confirmed"}, {}};
  for (const stage::Finding& finding : judged.findings) {
    table.rows.push_back({culprit_of(finding), finding.check, finding.text,
                          yardstick_text(finding.yardstick), finding.confirmed ? "yes" : "no"});
  }
  return table.rows.empty() ? Section{} : Section{"Findings", {table}};
}

Section measurements_section(const JudgedCluster& judged) {
  std::map<std::string, std::vector<stage::Figure>> by_check;
  for (const JudgedHost& host : judged.hosts) {
    for (const stage::Figure& figure : host.figures) {
      if (figure.value) by_check[figure.check].push_back(figure);
    }
  }
  Section section{"Measurements"};
  Table table{{"check", "measured", "lowest", "median", "highest", "unit", "lowest on"}, {}};
  for (auto& [check, figures] : by_check) {
    std::ranges::sort(figures, {}, &stage::Figure::value);
    const stage::Figure& lowest = figures.front();
    table.rows.push_back({check, std::to_string(figures.size()), rate_or_unknown(lowest.value),
                          rate_or_unknown(figures[figures.size() / 2].value),
                          rate_or_unknown(figures.back().value), lowest.unit,
                          lowest.host + " " + lowest.device});
  }
  if (!table.rows.empty()) section.add(table);
  Table groups{{"check", "group", "figure", "unit"}, {}};
  for (const stage::Figure& figure : judged.figures) {
    groups.rows.push_back(
        {figure.check, figure.device, rate_or_unknown(figure.value), figure.unit});
  }
  if (!groups.rows.empty()) section.add(groups);
  return section;
}

Section yardsticks_section(const JudgedCluster& judged) {
  Section section{"Yardsticks", {terms_table(judged)}};
  const stage::Expected& expected = judged.terms.expected;
  Table table{{"what its type should reach", "at least"}, {}};
  const auto add = [&](const char* name, const std::optional<double>& least, const char* unit) {
    if (least) table.rows.push_back({name, format_number(*least) + " " + unit});
  };
  add("compute", expected.tflops, "TFLOPS");
  add("GPU memory", expected.memory_gb_per_s, "GB/s");
  add("copies from the host", expected.host_copy_gb_per_s, "GB/s");
  add("copies between GPUs", expected.peer_copy_gb_per_s, "GB/s");
  add("all-reduce inside a host", expected.host_busbw_gb_per_s, "GB/s");
  if (expected.network) {
    add("network", expected.network->bits_per_s / 1e9 * stage::least_share_of_line_rate, "Gbit/s");
  }
  if (!table.rows.empty()) section.add(table);
  if (!judged.agreement.sources.empty()) section.add(List{judged.agreement.sources});
  return section;
}

// A page holds these in full. The table lists all.
constexpr std::size_t most_claims_in_full = 24;
constexpr std::size_t most_evidence_lines = 24;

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
    std::vector<std::string> hosts = finding.hosts_behind;
    for (std::string& name : hosts) {
      const JudgedHost* host = judged.find(name);
      if (host != nullptr && host->instance_id) name += " (" + *host->instance_id + ")";
    }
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

Document cluster_document(const Evidence& evidence, const JudgedCluster& judged) {
  Document document{.title = "shakedown acceptance",
                    .outcome = name_of(judged.verdict),
                    .tone = report::tone_of(judged.verdict),
                    .headline = cluster_headline(judged),
                    .notice = cluster_notice(evidence, judged)};
  Section decision{"Decision", {Paragraph{"Next: " + cluster_next_step(judged)}}};
  std::vector<std::string> names;
  for (const stage::Unchecked& gap : judged.gaps) {
    if (std::ranges::count(names, gap.check) == 0) names.push_back(gap.check);
  }
  if (!names.empty()) decision.add(Paragraph{"Not checked: " + join(names, ", ") + "."});
  if (judged.soak) decision.add(Paragraph{"Soak: " + soak_text(*judged.soak)});
  if (judged.job) decision.add(Paragraph{"Job: " + job_text(judged, *judged.job) + "."});
  std::vector<Section>& sections = document.sections;
  sections = {decision, findings_section(judged), fleet_section(judged),
              measurements_section(judged), yardsticks_section(judged)};
  if (!names.empty())
    sections.push_back({"Not checked", {stage::short_list(judged.unchecked, 60)}});
  std::ranges::move(stages::sections_of(evidence), std::back_inserter(sections));
  if (judged.job) {
    const Verdict of_job = verdict::judge(evidence);
    sections.push_back(report::step_times_section(evidence, of_job));
    sections.push_back(report::runs_section(of_job));
  }
  if (!judged.warnings.empty()) sections.push_back({"Warnings", {List{judged.warnings}}});
  std::erase_if(sections, [](const Section& section) { return section.blocks.empty(); });
  return document;
}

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
