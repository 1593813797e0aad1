#include "stages/burn/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/calendar.h"
#include "core/distribution.h"
#include "core/text.h"

namespace shakedown::burn {
namespace {

std::string standard_command_for(const std::string& check, const Identity& gpu) {
  const std::string dcgm = fmt::format("dcgmi diag -i {} -r ", gpu.index);
  const std::string query = fmt::format("nvidia-smi -i {} -q", gpu.index);
  const std::map<std::string, std::string> by_check = {
      {"memory", dcgm + "memtest"},
      {"memory-bandwidth", dcgm + "memory_bandwidth"},
      {"host-copy", "nvbandwidth -t host_to_device_memcpy_ce device_to_host_memcpy_ce"},
      {"peer-copy", "nvbandwidth -t device_to_device_memcpy_write_ce"},
      {"copies", "dcgmi diag -r pcie"},
      {"pcie-link", dcgm + "pcie"},
      {"throttling", dcgm + "diagnostic & sleep 90; " + query + " -d PERFORMANCE,TEMPERATURE"},
      {"new-errors", query + " -d ECC,ROW_REMAPPER"}};
  return by_check.contains(check) ? by_check.at(check) : dcgm + "diagnostic -v";
}

void add_findings(const Burn& burn, const Sightings& sightings, stage::Examination& examination) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Sighting*>> alike;
  for (const Sighting& each : sightings) {
    alike[{each.finding.host, each.finding.device, each.finding.check}].push_back(&each);
  }
  for (const auto& [subject, seen] : alike) {
    stage::Finding finding = seen.front()->finding;
    finding.at_s = burn.round_ends_s.at(seen.front()->round);
    finding.evidence.clear();
    std::set<std::size_t> rounds;
    for (const Sighting* each : seen) {
      rounds.insert(each->round);
      finding.evidence.push_back(
          fmt::format("{}: {}", format_utc(burn.round_ends_s.at(each->round)), each->finding.text));
      for (const std::string& line : each->finding.evidence)
        finding.evidence.push_back("  " + line);
    }
    finding.confirmed = finding.confirmed || rounds.size() > 1;
    const bool has_passed = *rounds.rbegin() + 1 < burn.round_ends_s.size();
    if (!finding.confirmed && has_passed && seen.front()->may_pass) {
      examination.warnings.push_back(fmt::format("In one measurement only, {} of {} {}.",
                                                 finding.device, finding.host, finding.text));
    } else {
      examination.findings.push_back(std::move(finding));
    }
  }
}

stage::Examination judge_health(const Burn& burn) {
  stage::Examination examination{
      .stage = "burn", .unchecked = burn.unchecked, .devices = burn.identities};
  Sightings sightings;
  vote_on_results(burn, sightings, examination);
  look_for_faults(burn, sightings, examination);
  add_findings(burn, sightings, examination);
  return examination;
}

}  // namespace

stage::Examination judge_burn(const Burn& burn, const stage::Expected& expected) {
  stage::Examination examination = judge_health(burn);
  judge_burn_speeds(burn, expected, examination);
  return examination;
}

stage::Examination judge_lap(const Burn& burn) {
  stage::Examination examination = judge_health(burn);
  for (const TestedDevice* device : burn.devices()) {
    if (device->rounds.empty() || device->rounds.back().tflops.empty()) continue;
    examination.figures.push_back({"compute", device->host, device->identity.name,
                                   median_of(device->rounds.back().tflops), "TFLOPS"});
  }
  return examination;
}

std::map<std::string, std::vector<const TestedDevice*>> devices_by_kind(const Burn& burn) {
  std::map<std::string, std::vector<const TestedDevice*>> kinds;
  for (const TestedDevice* device : burn.devices()) kinds[device->identity.kind].push_back(device);
  return kinds;
}

stage::Finding finding_about(const Burn& burn, const TestedDevice& device, const std::string& check,
                             std::string text) {
  return {.check = check,
          .part = burn.on_gpus ? stage::Part::gpu : stage::Part::cpu,
          .host = device.host,
          .device = device.identity.name,
          .text = std::move(text),
          .reproduce = burn.on_gpus ? standard_command_for(check, device.identity)
                       : check == "memory"
                           ? "stress-ng --vm 1 --verify --timeout 60"
                           : "stress-ng --matrix 1 --verify --metrics-brief --timeout 60"};
}

std::string describe_sensors(const Watched& watched) {
  std::vector<std::string> parts;
  if (watched.clock_mhz) parts.push_back(fmt::format("{:.0f} MHz", *watched.clock_mhz));
  if (watched.power_w) parts.push_back(fmt::format("{:.0f} W", *watched.power_w));
  if (watched.hottest_c) parts.push_back(fmt::format("at most {:.0f} C", *watched.hottest_c));
  return join(parts, ", ");
}

}  // namespace shakedown::burn
