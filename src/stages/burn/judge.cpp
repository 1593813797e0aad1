#include "stages/burn/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/calendar.h"
#include "core/distribution.h"
#include "core/hardware.h"
#include "core/text.h"

namespace shakedown::burn {
namespace {

// What the devices of one kind computed in one round. Like devices give the same bits for the same
// product, every time. So a device is wrong if it differs from itself, or from most of the others.
class Vote {
 public:
  Vote(const std::vector<const TestedDevice*>& devices, std::size_t round) : round_(round) {
    for (const TestedDevice* device : devices) {
      if (round < device->rounds.size() && !results_of(*device).empty()) voters.push_back(device);
    }
    std::size_t steady = 0;
    for (const TestedDevice* device : voters) {
      if (!repeats_itself(*device)) continue;
      ++steady;
      for (const Tally& tally : results_of(*device)) ++votes_[tally.operands][tally.digest];
    }
    // That many broken devices are less likely than a library that does not repeat itself.
    is_void_ = 2 * steady < voters.size();
  }

  std::optional<std::string> why_undecided() const {
    if (is_void_) {
      return "the same product gave different bits from one time to the next, and too few like "
             "devices repeat themselves to tell a fault from the library's doing";
    }
    const auto is_split = [&](const auto& entry) { return !majority(entry.first); };
    if (std::ranges::none_of(votes_, is_split)) return std::nullopt;
    return "like devices gave different bits for the same product, and no majority says which "
           "are right; test them together with one more host";
  }

  std::optional<stage::Finding> fault_of(const Burn& burn, const TestedDevice& device) const {
    if (is_void_) return std::nullopt;
    int batches = 0;
    int wrong = 0;
    std::vector<std::string> evidence;
    for (const Tally& tally : results_of(device)) {
      batches += tally.batches;
      const auto right = majority(tally.operands);
      if (!right || right->first == tally.digest) continue;
      wrong += tally.batches;
      constexpr std::size_t most_lines = 4;
      if (evidence.size() == most_lines) continue;
      evidence.push_back(fmt::format("operands {}: checksum {} here, and {} on {}", tally.operands,
                                     tally.digest, right->first,
                                     counted(right->second, "like device")));
    }
    if (wrong == 0) return std::nullopt;
    stage::Finding finding = finding_about(
        burn, device, "results",
        fmt::format(
            "gave other bits than its peers for the same matrix product, in {} of {} batches",
            wrong, batches));
    finding.evidence = evidence;
    return finding;
  }

  std::vector<const TestedDevice*> voters;

 private:
  const std::vector<Tally>& results_of(const TestedDevice& device) const {
    return device.rounds[round_].results;
  }

  bool repeats_itself(const TestedDevice& device) const {
    std::set<int> operands;
    return std::ranges::all_of(results_of(device), [&](const Tally& tally) {
      return operands.insert(tally.operands).second;
    });
  }

  std::optional<std::pair<std::string, std::size_t>> majority(int operands) const {
    if (!votes_.contains(operands)) return std::nullopt;
    std::size_t all = 0;
    for (const auto& [digest, count] : votes_.at(operands)) all += count;
    for (const auto& entry : votes_.at(operands)) {
      if (2 * entry.second > all) return entry;
    }
    return std::nullopt;
  }

  std::size_t round_;
  bool is_void_ = false;
  // By operands, then by digest.
  std::map<int, std::map<std::string, std::size_t>> votes_;
};

void vote_on_results(const Burn& burn, Sightings& sightings, stage::Examination& examination) {
  for (const auto& [kind, devices] : devices_by_kind(burn)) {
    std::optional<std::string> undecided;
    for (std::size_t round = 0; round < burn.round_ends_s.size(); ++round) {
      const Vote vote{devices, round};
      if (!undecided) undecided = vote.why_undecided();
      for (const TestedDevice* device : vote.voters) {
        if (const auto fault = vote.fault_of(burn, *device)) sightings.push_back({round, *fault});
      }
    }
    for (const TestedDevice* device : devices) {
      if (device->rounds.empty() || device->rounds.front().results.empty()) continue;
      if (undecided) {
        add_unchecked(examination.unchecked, {"results", {device->host}, *undecided, true});
        continue;
      }
      examination.figures.push_back({"results", device->host, device->identity.name});
      if (devices.size() > 1) continue;
      add_unchecked(examination.unchecked,
                    {"results",
                     {device->host},
                     "there is no like device, so results were compared only with themselves"});
    }
  }
}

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

std::vector<const TestedDevice*> Burn::devices() const {
  std::vector<const TestedDevice*> all;
  for (const TestedHost& host : hosts) {
    for (const TestedDevice& device : host.devices) all.push_back(&device);
  }
  return all;
}

void add_unchecked(std::vector<stage::Unchecked>& list, const stage::Unchecked& entry) {
  const auto same = std::ranges::find_if(list, [&](const stage::Unchecked& other) {
    return other.check == entry.check && other.why == entry.why;
  });
  if (same == list.end()) return list.push_back(entry);
  for (const std::string& host : entry.hosts) {
    if (same->hosts.back() != host) same->hosts.push_back(host);
  }
}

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

std::string peer_group_of(const Identity& device, const std::string& partner) {
  return device.model + (find_accelerator(device.model) ? "" : device.name + partner);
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
